"""Terms from a formula. The formula is the user's code; column names and cells are only data."""

import ast
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor as Symbol
from formulaic.parser.types import Operator, OrderedSet, Token
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

from linbandit_fast._support.checks import MAX_DIM
from linbandit_fast._support.options import option
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.io.spelling import is_number
from linbandit_fast._tables.selection import Selection
from linbandit_fast._tables.terms import Input, Term, without_rounding

# The arguments that say how many columns a polynomial or spline makes.
_BASIS_SIZE = re.compile(r"(?:\bpoly\(.*,|\b(?:df|degree) ?=) ?(\d+) ?[,)]")
_FUNCTIONS = TRANSFORMS | {"exp10": lambda x: 10.0**x}  # in formulaic 1.2.2 it is x**10
_QUOTED = re.compile(r"`([^`]+)`")
_ALIAS = re.compile(r"_quoted_([0-9a-f]+)_")
_LEVELS = re.compile(r"C\(\w+(?:,.*)?\)")  # C(column), perhaps with contrasts


class Formula:
    """A model in formulaic's notation, and the `columns` that it uses."""

    def __init__(self, formula: str, selection: Selection) -> None:
        if not isinstance(formula, str):
            raise TypeError(f"formula must be a string such as 'a * b + c', not {formula!r}")
        self._sheet = sheet = selection.sheet
        self._terms = _parse(selection, formula)
        # For each symbol, the columns under the names by which it calls them.
        self._uses = {
            symbol: {name: selection.column(_restored(name)) for name in _variables(sheet, symbol)}
            for term in self._terms
            for symbol in term
        }
        if not self._uses:
            raise sheet.error(f"formula {formula!r} uses no column; add at least one")
        columns = {column.name: column for uses in self._uses.values() for column in uses.values()}
        for symbol, uses in self._uses.items():
            for column in uses.values() if _LEVELS.fullmatch(symbol.expr) else ():
                if column.is_numeric and not all(map(is_number, column.levels()[1])):
                    columns[column.name] = replace(column, as_text=True)  # such as 1, 2, 3a, 3b
        self.columns = list(columns.values())

    def terms(self, parts: dict[str, list[Input]]) -> list[Term]:
        """Its terms, from the factors that each column is. A sequence stands for each position."""
        factors = {}
        for symbol, uses in self._uses.items():
            inputs = {name: parts[column.name] for name, column in uses.items()}
            if symbol.eval_method is Symbol.EvalMethod.LOOKUP:
                factors[symbol] = inputs[symbol.expr]
            else:
                factors[symbol] = [_evaluate(self._sheet, symbol.expr, inputs)]
        return [term for symbols in self._terms for term in product(*(factors[s] for s in symbols))]


def _parse(selection: Selection, formula: str) -> list[list[Symbol]]:
    sheet, rewards = selection.sheet, selection.rewards
    available = selection.default() if re.search(r"(?<!\w)\.(?!\w)", formula) else []
    context = {"__formulaic_variables_available__": [column.name for column in available]}
    flags = DefaultFormulaParser.FeatureFlags.TWOSIDED
    parser = DefaultFormulaParser(operator_resolver=_BoundedOperators(), feature_flags=flags)
    try:
        sides: Any = parser.get_terms(_with_aliases(formula), context=context)
    except (FormulaicError, SyntaxError, ValueError, TypeError, RecursionError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise sheet.error(f"cannot use formula {formula!r}: {reason}; rewrite it") from None
    if "lhs" in sides and rewards and {sheet.match(term) for term in sides.lhs} != set(rewards):
        raise sheet.error(
            f"the left of ~ in the formula is not the reward {rewards[0]!r}; remove it"
        )
    terms = sides.rhs if "rhs" in sides else sides.root
    # A literal is the intercept, or a multiplier that scaling would undo.
    return [[s for s in t.factors if s.eval_method is not Symbol.EvalMethod.LITERAL] for t in terms]


def _with_aliases(formula: str) -> str:
    """`formula` with a plain Python name for each name that its code has in backticks.

    Formulaic's own aliases garble a keyword, a name that starts another, and signs such as µ or ².
    """
    for token in list(tokenize(formula)):
        if token.kind is Token.Kind.PYTHON:
            code = _QUOTED.sub(lambda name: f" _quoted_{name[1].encode().hex()}_ ", token.token)
            formula = formula.replace(token.token, code)
    return formula


def _restored(code: str, quote: str = "") -> str:
    """`code` with each alias as the name that it stands for."""
    return _ALIAS.sub(lambda alias: quote + bytes.fromhex(alias[1]).decode() + quote, code)


def _variables(sheet: Sheet, symbol: Symbol) -> list[str]:
    """The names in `symbol` that stand for columns and not for functions."""
    if symbol.eval_method is Symbol.EvalMethod.LOOKUP:
        return [symbol.expr]
    names = {node.id for node in _operands(ast.parse(symbol.expr.strip()))}
    return sorted(name for name in names if name in sheet.names or name not in _FUNCTIONS)


def _evaluate(sheet: Sheet, code: str, inputs: dict[str, list[Input]]) -> Input:
    """The factor that an expression such as log(dose) or C(plate) makes."""
    shown = _restored(code, quote="`")
    for size in map(int, _BASIS_SIZE.findall(code)):
        if size > MAX_DIM:
            raise sheet.error(f"{shown} makes {size:,} features and the limit is {MAX_DIM:,}")
    data = {}
    for name, (factor, *positions) in inputs.items():
        if positions:
            fix = f"write {_restored(name)!r} alone"
            raise sheet.error(f"{shown} cannot use a column of {option('sequences')}; {fix}")
        texts = np.array(factor.levels, dtype=object)
        data[name] = pd.Series(factor.values[:, 0] if factor.is_numeric else texts[factor.values])
    columns = {f"_column_{name}": cells for name, cells in data.items()}
    try:
        with np.errstate(all="ignore"):
            result = stateful_eval(_kept_apart(code, data), _FUNCTIONS | columns, None, None, None)
        values = pd.DataFrame(getattr(result, "__wrapped__", result), index=range(len(sheet.cells)))
    except Exception as error:  # the user's code may raise anything
        raise sheet.error(f"cannot work out {shown} in the formula ({error}); rewrite it") from None
    metadata = getattr(result, "__formulaic_metadata__", None)
    as_levels = metadata is not None and metadata.kind is Symbol.Kind.CATEGORICAL
    if as_levels or any(dtype.kind not in "biuf" for dtype in values.dtypes):
        codes, levels = pd.factorize(values.iloc[:, 0], sort=True, use_na_sentinel=False)
        return Input(shown, codes, [str(level) for level in levels])
    array = values.to_numpy(dtype=np.float64)
    if not (finite := np.isfinite(array).all(axis=1)).all():
        raise sheet.error(f"{shown} is not finite here; rewrite it", int(np.argmin(finite)))
    return Input(shown, np.column_stack([without_rounding(each) for each in array.T]))


def _kept_apart(code: str, columns: Collection[str]) -> str:
    """`code` with a prefix on each column's name, so that in C(C) the function is still found."""
    for node in _operands(tree := ast.parse(code.strip())):
        node.id = f"_column_{node.id}" if node.id in columns else node.id
    return ast.unparse(tree)


def _operands(tree: ast.AST) -> list[ast.Name]:
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called]


class _BoundedOperators(DefaultOperatorResolver):  # type: ignore[misc]
    """Products that give up at the limit. The stock ones list 26**8 terms for (a + ... + z)**8."""

    @property
    def operators(self) -> list[Operator]:
        bounded = [
            Operator("*", arity=2, precedence=200, associativity="left", to_terms=_cross),
            Operator(":", arity=2, precedence=300, associativity="left", to_terms=_interact),
            Operator("**", arity=2, precedence=500, associativity="right", to_terms=_power),
            Operator("^", arity=2, precedence=500, associativity="right", to_terms=_power),
        ]
        replaced = {operator.symbol for operator in bounded}
        return bounded + [stock for stock in super().operators if stock.symbol not in replaced]


def _interact(left: OrderedSet, right: OrderedSet) -> OrderedSet:
    terms: dict[object, None] = {}
    for one, other in product(left, right):
        terms[one * other] = None
        if len(terms) > MAX_DIM:
            raise ValueError(f"it makes more than the limit of {MAX_DIM:,} features")
    return OrderedSet(terms)


def _cross(left: OrderedSet, right: OrderedSet) -> OrderedSet:
    return OrderedSet([*left, *right, *_interact(left, right)])


def _power(base: OrderedSet, exponent: OrderedSet) -> OrderedSet:
    order = " + ".join(map(str, exponent))
    if not order.isdecimal() or int(order) < 1:
        raise ValueError("the power after ** must be a positive whole number")
    terms = base
    for _ in range(min(int(order), len(base)) - 1):  # a higher power adds nothing
        terms = _interact(terms, base)
    return terms
