"""Argument checks. Each returns a clean value, or raises an error that names the argument."""

from __future__ import annotations

import math
import operator
import os
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _native
from linbandit_fast._support.options import named

if TYPE_CHECKING:
    from numpy.random import Generator, SeedSequence

Seed: TypeAlias = "int | Generator | SeedSequence | None"
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
# None stands for an axis of any length.
Shape: TypeAlias = tuple[int | None, ...]

MAX_DIM: int = _native.MAX_DIM
MAX_ARMS: int = _native.MAX_ARMS
MAX_COUNT = 2**63 - 1

_FLOAT, _INT = np.dtype(np.float64), np.dtype(np.int64)
_HINTS = {
    "ArmSet": "; pass its .features",
    "set": "; pass a list",
    "str": "; lb.tables.features turns text into numbers, as lb.tables.Encoder does row by row",
}


def number(value: object, name: str) -> float:
    """A finite real number."""
    if isinstance(value, int) and abs(value) <= MAX_COUNT:
        return float(value)
    if not isinstance(value, float):
        value = float(_real(value, name, ()))
    if not math.isfinite(value):
        raise ValueError(f"{named(name)} must be finite, not {value}")
    return float(value)


def positive(value: object, name: str) -> float:
    """A finite number above 0."""
    if (clean := number(value, name)) <= 0:
        raise ValueError(f"{named(name)} must be positive, not {value}")
    return clean


def non_negative(value: object, name: str) -> float:
    """A finite number from 0 up."""
    if (clean := number(value, name)) < 0:
        raise ValueError(f"{named(name)} must be at least 0, not {value}")
    return clean


def probability(value: object, name: str) -> float:
    """A number strictly between 0 and 1."""
    if not 0 < (clean := number(value, name)) < 1:
        raise ValueError(f"{named(name)} must be strictly between 0 and 1, not {value}")
    return clean


def flag(value: object, name: str) -> bool:
    """True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{named(name)} must be True or False, not {value!r}")
    return bool(value)


def count(value: object, name: str, *, least: int = 1, most: int = MAX_COUNT) -> int:
    """An integer from `least` to `most`."""
    clean = _integer(value, name)
    if clean < least:
        raise ValueError(f"{named(name)} must be at least {least:,}, not {clean:,}")
    if clean > most:
        raise ValueError(f"{named(name)} must be at most {most:,}, not {clean:,}")
    return clean


def row(value: object, name: str, n_rows: int) -> int:
    """A row number under `n_rows`."""
    if not 0 <= (clean := _integer(value, name)) < n_rows:
        raise IndexError(f"{name} must be from 0 to {n_rows - 1}, not {clean}")
    return clean


def rows(value: ArrayLike, name: str, n_rows: int) -> Ints:
    """A list, possibly empty, of row numbers under `n_rows`."""
    given = _real(value, name, (None,))
    if given.size and given.dtype.kind not in "iu":
        hint = "; np.flatnonzero(mask) gives a mask's rows" * (given.dtype.kind == "b")
        raise TypeError(f"{name} must hold integer row numbers, not {given.dtype}{hint}")
    if given.size and (given.min() < 0 or given.max() >= n_rows):
        bad = np.flatnonzero((given < 0) | (given >= n_rows))[0]
        raise IndexError(f"row {bad}: {name} must be from 0 to {n_rows - 1}, not {given[bad]}")
    return _contiguous(given, np.int64)


def rows_for_core(value: Any, name: str, n_rows: int) -> Ints:
    """As `rows`, but leaves the range of an int64 array to the core, which is quicker."""
    return value if _is_ready(value, _INT) and value.ndim == 1 else rows(value, name, n_rows)


def array(value: Any, name: str, shape: Shape, *, finite: bool = True) -> Floats:
    """A contiguous float64 array of this shape, which may be `value` itself."""
    is_clean = _is_ready(value, _FLOAT) and fits(value.shape, shape)
    clean = value if is_clean else _contiguous(_real(value, name, shape), np.float64)
    if finite:
        _require_finite(clean, name)
    return clean


def vectors(value: object, name: str, dim: int, *, finite: bool = True) -> Floats:
    """One vector of `dim` numbers, or a matrix of them."""
    given = numbers(value, name)
    return array(given, name, (dim,) if given.ndim < 2 else (None, dim), finite=finite)


def features(
    value: object,
    name: str = "arms",
    *,
    dim: int | None = None,
    least: int = 1,
    finite: bool = True,
) -> NDArray[np.float32] | Floats:
    """A contiguous matrix of arms within the limits. Only float32 is not widened."""
    given = _real(value, name, (None, dim))
    n_arms, n_features = given.shape
    if not least <= n_arms <= MAX_ARMS:
        raise ValueError(f"{name} must have from {least} to {MAX_ARMS:,} rows, not {n_arms:,}")
    if not 1 <= n_features <= MAX_DIM:
        raise ValueError(f"{name} must have from 1 to {MAX_DIM:,} features, not {n_features:,}")
    clean = _contiguous(given, np.float32 if given.dtype.type is np.float32 else np.float64)
    if finite:
        _require_finite(clean, name)
    return clean


def among(value: Any, n_rows: int) -> Ints | NDArray[np.bool_] | None:
    """A list of rows, a mask over `n_rows`, or None for all."""
    if value is None or (_is_ready(value, _INT) and value.ndim == 1 and len(value) != n_rows):
        return value  # type: ignore[no-any-return]
    given = numbers(value, "among")
    if given.dtype.kind != "b":
        refuse_numeric_mask(given, "among", n_rows, "convert it with astype(bool)")
        return rows_for_core(given, "among", n_rows)
    if given.shape != (n_rows,):
        raise ValueError(f"among, as a mask, must have length {n_rows}, not shape {given.shape}")
    return _contiguous(given, np.bool_)


def refuse_numeric_mask(given: NDArray[Any], name: str, n_rows: int, remedy: str) -> None:
    """Refuses a list of rows that is far more likely to be a mask of 0s and 1s."""
    if given.shape == (n_rows,) and n_rows > 2 and given.min() >= 0 and given.max() <= 1:
        raise ValueError(f"{name} holds a 0 or 1 for every arm; if it is a mask, {remedy}")


def generator(seed: Seed) -> Generator:
    """A PCG64 generator of the caller's own. A `Generator` is drawn from, not shared."""
    if isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed.integers(2**63, size=4))
    if seed is None or isinstance(seed, np.random.SeedSequence):
        return np.random.default_rng(seed)
    if not hasattr(seed, "__index__"):
        raise TypeError(f"seed must be an int, Generator, SeedSequence or None, not {seed!r}")
    return np.random.default_rng(count(seed, "seed", least=0, most=2**1024))


def whole_seed(seed: Seed) -> int:
    """`seed` if it is an integer, and otherwise one that is drawn from it and that JSON keeps."""
    rng = generator(seed)
    return int(seed if isinstance(seed, int | np.integer) else rng.integers(2**53))


def random_state(seed: Seed) -> bytes:
    """A state for the native generator."""
    if seed is None:
        return os.urandom(32)
    source = seed if isinstance(seed, np.random.Generator) else generator(seed)
    return source.bit_generator.random_raw(8).astype("<u4").tobytes()


def seed_state(seed: Seed) -> bytes | None:
    """`random_state`, or None for a policy that takes fresh randomness wherever it runs."""
    return None if seed is None else random_state(seed)


def path(value: Any) -> str:
    """The name of a file."""
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"path must be a file name or Path, not {type(value).__name__}")
    return os.fsdecode(value)


def _integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return operator.index(value)


def numbers(value: object, name: str) -> NDArray[Any]:
    """`value` as an array of a real dtype, without copying an array."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    if hasattr(value, "_mask") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values; fill or remove them")
    try:
        given = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} must be real numbers in rows of equal length") from None
    if given.dtype.kind == "O":
        # NumPy takes one of SciPy's sparse matrices for a single object.
        if hasattr(value, "toarray"):
            return numbers(value.toarray(), name)
        if given.ndim == 1 and len(given) and isinstance(given[0], np.ndarray | list):
            return numbers(list(given), name)  # a frame's column of vectors
        return _unbox(given, name)
    if given.dtype.kind not in "biuf":
        kind = "text" if given.dtype.kind in "SUT" else given.dtype
        raise TypeError(f"{name} must be real numbers, not {kind}")
    return given


def _unbox(given: NDArray[Any], name: str) -> Floats:
    """Python objects as numbers. A data frame of mixed dtypes arrives so, as do huge integers."""
    for kind in set(map(type, given.flat)):
        if issubclass(kind, str | bytes | complex) or not hasattr(kind, "__float__"):
            hint = _HINTS.get(kind.__name__, "")
            raise TypeError(f"{name} must be real numbers, not {kind.__name__}{hint}")
    try:
        return given.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{name} must be real numbers that fit in float64: {error}") from None


def _real(value: object, name: str, shape: Shape) -> NDArray[Any]:
    given = numbers(value, name)
    if given.shape != shape and not fits(given.shape, shape):
        raise ValueError(f"{name} must be {describe(shape)}, not {describe(given.shape)}")
    return given


def fits(actual: tuple[int, ...], shape: Shape) -> bool:
    """Whether an array's shape is the one wanted."""
    if len(actual) != len(shape):
        return False
    # This runs in every round, and `all` over a generator takes three times as long.
    for axis, wanted in enumerate(shape):
        if wanted is not None and wanted != actual[axis]:
            return False
    return True


def describe(shape: Shape) -> str:
    """A shape in words."""
    if not shape:
        return "a single number"
    return f"a {len(shape)}-d array of shape {str(shape).replace('None', 'any')}"


def _is_ready(value: Any, dtype: np.dtype[Any]) -> bool:
    """Whether the core can read `value` as it is. A quick test, which may wrongly say no."""
    return type(value) is np.ndarray and value.dtype is dtype and value.flags.carray


def is_ready_vector(value: Any, dim: int) -> TypeGuard[Floats]:
    """Whether the core can read `value` as `dim` numbers. A quick test, for the hottest calls."""
    is_float = type(value) is np.ndarray and value.dtype is _FLOAT
    return is_float and value.shape == (dim,) and value.flags.carray


def _contiguous(given: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    clean = np.asarray(given, dtype=dtype, order="C")
    return clean if clean.flags.aligned else clean.copy()


def _require_finite(clean: NDArray[Any], name: str) -> None:
    if not (finite := np.isfinite(clean)).all():
        where = np.unravel_index(finite.argmin(), clean.shape)
        raise ValueError(f"{name} must be finite, but row {where[0]} holds {clean[where]}")
