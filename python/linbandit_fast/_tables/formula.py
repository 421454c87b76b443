"""Terms from a formula. The formula is the user's code; column names and cells are only data."""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Factor as Symbol
from formulaic.parser.types import Operator, OrderedSet
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval
from formulaic.utils.variables import get_required_variables

from linbandit_fast._checks import MAX_DIM
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.selection import default_columns, named_column
from linbandit_fast._tables.sheet import Sheet
from linbandit_fast._tables.terms import Factor, Term

# The arguments that say how many columns a polynomial or spline makes.
_BASIS_SIZE = re.compile(r"(?:\bpoly\(.*,|\b(?:df|degree) ?=) ?(\d+) ?[,)]")


def formula_terms(
    sheet: Sheet, formula: str, reward: str | None
) -> tuple[list[Term], list[Column]]:
    """The terms of `formula`, and the columns that they use."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be a string such as 'a * b + c', not {formula!r}")
    parsed = _parse(sheet, formula, reward)
    symbols = dict.fromkeys(symbol for term in parsed for symbol in term)
    if not symbols:
        raise sheet.error(f"formula {formula!r} uses no column; add at least one")
    used: dict[str, Column] = {}
    factors = {}
    for symbol in symbols:
        inputs = {name: named_column(sheet, name, reward) for name in _variables(sheet, symbol)}
        used |= {column.name: column for column in inputs.values()}
        if symbol.eval_method is Symbol.EvalMethod.LOOKUP:
            factors[symbol] = Factor.of_column(inputs[symbol.expr])
        else:
            factors[symbol] = _evaluate(sheet, symbol.expr, inputs)
    return [tuple(factors[symbol] for symbol in term) for term in parsed], list(used.values())


def _parse(sheet: Sheet, formula: str, reward: str | None) -> list[list[Symbol]]:
    available = default_columns(sheet, reward) if re.search(r"(?<!\w)\.(?!\w)", formula) else []
    context = {"__formulaic_variables_available__": [column.name for column in available]}
    flags = DefaultFormulaParser.FeatureFlags.TWOSIDED
    parser = DefaultFormulaParser(operator_resolver=_BoundedOperators(), feature_flags=flags)
    try:
        sides: Any = parser.get_terms(formula, context=context)
    except (FormulaicError, SyntaxError, ValueError, TypeError, RecursionError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise sheet.error(f"cannot use formula {formula!r}: {reason}; rewrite it") from None
    if "lhs" in sides and reward and [sheet.match(term) for term in sides.lhs] != [reward]:
        raise sheet.error(f"the left of ~ in the formula is not the reward {reward!r}; remove it")
    terms = sides.rhs if "rhs" in sides else sides.root
    # A literal is the intercept, or a multiplier that scaling would undo.
    return [[s for s in t.factors if s.eval_method is not Symbol.EvalMethod.LITERAL] for t in terms]


def _variables(sheet: Sheet, symbol: Symbol) -> list[str]:
    """The names in `symbol` that stand for columns and not for functions."""
    if symbol.eval_method is Symbol.EvalMethod.LOOKUP:
        return [symbol.expr]
    names = []
    for variable in sorted(get_required_variables(symbol.expr)):
        if variable in sheet.names and "callable" not in variable.roles:
            names.append(str(variable))
        elif variable.root not in TRANSFORMS and "callable" not in variable.root.roles:
            names.append(str(variable.root))
    return names


def _evaluate(sheet: Sheet, code: str, inputs: dict[str, Column]) -> Factor:
    """The factor that an expression such as log(dose) or C(plate) makes."""
    for size in map(int, _BASIS_SIZE.findall(code)):
        if size > MAX_DIM:
            raise sheet.error(f"{code} makes {size:,} features and the limit is {MAX_DIM:,}")
    data = {}
    for name, column in inputs.items():
        column.refuse_empty_cells()
        data[name] = pd.Series(column.numbers() if column.is_numeric else column.texts)
    try:
        with np.errstate(all="ignore"):
            result = stateful_eval(code, {**TRANSFORMS, **data}, None, None, None)
        values = pd.DataFrame(getattr(result, "__wrapped__", result), index=range(len(sheet.cells)))
    except Exception as error:  # the user's code may raise anything
        raise sheet.error(f"cannot work out {code} in the formula ({error}); rewrite it") from None
    metadata = getattr(result, "__formulaic_metadata__", None)
    as_levels = metadata is not None and metadata.kind is Symbol.Kind.CATEGORICAL
    if as_levels or any(dtype.kind not in "biuf" for dtype in values.dtypes):
        codes, levels = pd.factorize(values.iloc[:, 0], sort=True, use_na_sentinel=False)
        return Factor.of_levels(code, codes, [str(level) for level in levels])
    array = values.to_numpy(dtype=np.float64)
    if not (finite := np.isfinite(array).all(axis=1)).all():
        raise sheet.error(f"{code} is not finite here; rewrite it", int(np.argmin(finite)))
    return Factor.of_numbers(code, array)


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
