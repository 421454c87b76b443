"""formulaic's parser, made to give up as soon as a formula passes the limit on features."""

import copy
from collections.abc import Iterable
from itertools import product

from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet, Term

from linbandit_fast._checks import MAX_DIM


def bounded_parser() -> DefaultFormulaParser:
    """A parser of `terms` and `reward ~ terms`."""
    flags = DefaultFormulaParser.FeatureFlags.TWOSIDED
    return DefaultFormulaParser(operator_resolver=_BoundedOperators(), feature_flags=flags)


class _BoundedOperators(DefaultOperatorResolver):  # type: ignore[misc]
    # The stock operators list every product first: 26**8 of them for (a + ... + z)**8.
    @property
    def operators(self) -> list[Operator]:
        bounded = {":": _interact, "*": _cross, "**": _power, "^": _power}
        operators = [copy.copy(operator) for operator in super().operators]
        for operator in operators:
            if operator.symbol in bounded:
                operator._to_terms = bounded[operator.symbol]
        return operators


def _interact(left: Iterable[Term], right: Iterable[Term]) -> OrderedSet[Term]:
    terms: dict[Term, None] = {}
    for one, other in product(left, right):
        terms[one * other] = None
        if len(terms) > MAX_DIM:
            raise ValueError(f"it makes more than the limit of {MAX_DIM:,} features")
    return OrderedSet(terms)


def _cross(left: OrderedSet[Term], right: OrderedSet[Term]) -> OrderedSet[Term]:
    return OrderedSet([*left, *right, *_interact(left, right)])


def _power(base: OrderedSet[Term], exponent: OrderedSet[Term]) -> OrderedSet[Term]:
    order = " + ".join(map(str, exponent))
    if not order.isdecimal() or int(order) < 1:
        raise ValueError("the power after ** must be a positive whole number")
    terms = base
    for _ in range(min(int(order), len(base)) - 1):  # a higher power adds nothing
        terms = _interact(terms, base)
    return terms
