"""Designs that follow from the symmetry of a space. docs/methods/designs.md has the proofs.

Each gives points, which are to have equal weights, and a proven bound on the largest variance.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from linbandit_fast._arms.spaces import Ball, Box, Product, Space, Subsets
from linbandit_fast._support.checks import Floats, Ints

# The share by which a value may pass the rank. Closer designs need many more points.
_EXCESS = 0.08
# The most numbers in the points of one design, which take 2 GB.
_MOST_NUMBERS = 2**28
# A space with at most so many corners, and numbers in them, is listed and solved exactly.
_LISTED_POINTS, _LISTED_NUMBERS = 2**14, 2**21


class EvenDesign(NamedTuple):
    points: Floats
    rank: int
    value: float


def corners(space: Space) -> Floats | None:
    """Every extreme point, if there are few enough to list."""

    def are_few(count: int) -> bool:
        return count <= min(_LISTED_POINTS, _LISTED_NUMBERS // space.dim)

    match space:
        case Box() if are_few(2 ** int((space.low < space.high).sum())):
            return np.array([*itertools.product(*map(np.unique, np.c_[space.low, space.high]))])
        case Subsets() if are_few(math.comb(space.n, space.k)):
            return _with_ones(np.array([*itertools.combinations(range(space.n), space.k)]), space.n)
        case Product() if are_few(math.prod(space.sizes)):
            return _one_hot(np.array([*itertools.product(*map(range, space.sizes))]), space.sizes)
    return None


def even_design(space: Space) -> EvenDesign | None:
    """The design of a space that is too large for `corners`; None if it has no known symmetry."""
    match space:
        case Ball():
            return EvenDesign(space.radius * np.eye(space.dim), space.dim, space.dim)
        case Box():
            return _hadamard(space.low, space.high)
        case Subsets():
            return _cyclic(space.n, space.k)
        case Product():
            return _orthogonal_array(space.sizes)
    return None


def _hadamard(low: Floats, high: Floats) -> EvenDesign:
    """Corners at which the free sides are uncorrelated, by Sylvester's matrix."""
    free = np.flatnonzero(low < high)
    rows, columns = np.arange(2 ** len(free).bit_length()), np.arange(1, len(free) + 1)
    points = np.tile(low, (len(rows), 1))
    points[:, free] = np.where(np.bitwise_count(rows[:, None] & columns) % 2, low[free], high[free])
    is_centred, has_constant = (low == -high).all(), low[low == high].any()
    return EvenDesign(points, len(free) + bool(has_constant), len(free) + (not is_centred))


def _orthogonal_array(sizes: Sequence[int]) -> EvenDesign:
    """Choices in which any two factors are independent, and each is nearly even.

    The points come in blocks of a prime number q. The largest factor is fixed within a block. Each
    other one runs through the residues of q from an offset, which is a linear form of its own in
    the digits of the block's number.
    """
    first, *others = sorted(range(len(sizes)), key=lambda factor: -sizes[factor])
    others = [factor for factor in others if sizes[factor] > 1]
    rank = 1 + sum(sizes) - len(sizes)

    def plans() -> Iterator[tuple[int, float, int, int]]:
        least = sizes[others[0]] if others else 2
        for q in filter(_is_prime, range(least, 30 * least + len(others))):
            digits = next(t for t in itertools.count() if q**t >= len(others))
            # A factor's rarest level has one in `cycle / (cycle // size)` of the points.
            rest = sum(q / (q // sizes[factor]) - 1 for factor in others)
            if rest + sizes[first] >= (1 + _EXCESS) * rank:
                continue
            for blocks in itertools.count(q**digits * -(-sizes[first] // q**digits), q**digits):
                if (value := rest + blocks / (blocks // sizes[first])) <= (1 + _EXCESS) * rank:
                    yield q * blocks, value, q, digits
                    break

    count, value, q, digits = min(plans())
    _require_room(count, sum(sizes))
    block, residue = np.divmod(np.arange(count), q)
    places = q ** np.arange(digits)
    offsets = (block[:, None] // places % q) @ (np.arange(len(others)) // places[:, None] % q)
    levels = np.zeros((count, len(sizes)), np.int64)
    levels[:, first], levels[:, others] = block, (residue[:, None] + offsets) % q
    return EvenDesign(_one_hot(levels % sizes, sizes), rank, value)


def _cyclic(n: int, k: int) -> EvenDesign:
    """Every rotation of a few subsets, which are chosen so that their spectra add up evenly."""
    chosen = min(k, n - k)
    # Subsets of a window need only cover its few distances evenly, and cost 4% at most.
    window = min(n, 25 * chosen)
    pairs = np.fft.irfft(np.abs(np.fft.rfft(np.ones(window), n)) ** 2, n)
    # How many ordered pairs of a random subset's items lie each distance apart.
    wanted = pairs * chosen * (chosen - 1) / (window * (window - 1))
    wanted[0] = chosen

    subsets: list[Floats] = []
    rng, spectrum = np.random.default_rng(0), np.zeros(n // 2 + 1)
    while True:
        _require_room((len(subsets) + 1) * n, n)
        surplus = spectrum - (len(subsets) + 1) * np.fft.rfft(wanted).real
        subsets.append(_filling(surplus, rng.choice(window, chosen, replace=False), window, n))
        spectrum += np.abs(np.fft.rfft(subsets[-1])) ** 2
        if (1 + _EXCESS) * (least := spectrum[1:].min() / len(subsets)) * n >= least + k * (n - k):
            break
    rotations = (np.arange(n)[:, None] + np.arange(n)) % n
    points = np.array(subsets)[:, rotations].reshape(-1, n)
    return EvenDesign(points if chosen == k else 1 - points, n, 1 + k * (n - k) / least)


def _filling(surplus: Floats, items: Ints, window: int, n: int) -> Floats:
    """A subset whose spectrum nearly cancels `surplus`. Each item in turn moves where it helps."""
    subset = _with_ones(items[None], n)[0]
    doubled = 2 * np.arange(window) % n
    for turn in [*range(len(items))] * 3:
        subset[items[turn]] = 0
        waves = np.fft.rfft(subset)
        # What an item at each place adds to the squared error, but for a constant.
        costs = 2 * np.fft.irfft((surplus + np.abs(waves) ** 2) * waves, n)[:window]
        costs += np.fft.irfft(waves**2, n)[doubled]
        # Rounding keeps the choice among equals the same on every machine.
        items[turn] = np.where(subset[:window], np.inf, costs.round(6)).argmin()
        subset[items[turn]] = 1
    return np.asarray(subset)


def _one_hot(levels: Ints, sizes: Sequence[int]) -> Floats:
    return _with_ones(levels + np.cumsum(sizes) - sizes, sum(sizes))


def _with_ones(columns: Ints, dim: int) -> Floats:
    points = np.zeros((len(columns), dim))
    np.put_along_axis(points, columns, 1, axis=1)
    return points


def _is_prime(number: int) -> bool:
    return all(number % factor for factor in range(2, math.isqrt(number) + 1))


def _require_room(count: int, dim: int) -> None:
    if count * dim > _MOST_NUMBERS:
        raise ValueError(
            f"a design on this space needs {count:,} or more points of {dim:,} features, which "
            "would take over 2 GB; LinTS needs no design"
        )
