"""A column for pandas, polars or Arrow. numpy joins its arrays, so nothing loops over rows.

Only a column that mixes kinds of value, as SQL can, goes through Python's objects.
"""

from __future__ import annotations

import dataclasses
import importlib
import itertools
from typing import Any, Iterable, Sequence

from .arrays import LEAST_EXPONENT, Array

numpy = importlib.import_module("numpy")  # So that checking types does not need it.

_EXACT = 2**53  # A float holds every whole number up to this.


@dataclasses.dataclass
class Vector:
    """A whole column. Under a null, `values` has 0, or NaN if it holds floats."""

    kind: str  # "null", "exact" (integers or booleans), "real", "text" or "mixed"
    values: Any = None  # A numpy array; for "mixed", a list.
    nulls: Any = None  # A numpy array, if there are any.
    texts: list[str | None] = dataclasses.field(default_factory=list)  # What `values` index.


def _raw(array: Array) -> Any:
    return numpy.frombuffer(array.data, array.code)


def _kind_of(array: Array) -> str:
    if array.kind != "mixed":
        return "number" if array.kind in ("fixed", "real") else array.kind
    return "number" if set(map(type, array.items)) <= {int, float, type(None)} else "mixed"


def _nulls_of(array: Array) -> Any:
    if array.kind == "mixed":
        return [value is None for value in array.items]
    return array.kind == "null" or numpy.frombuffer(array.nulls, bool)


def _is_scaled(array: Array) -> bool:
    return array.kind == "fixed" and array.decimals > 0


def _is_whole(array: Array) -> bool:
    if array.kind == "real":
        raw = _raw(array)
        return bool(((raw == numpy.floor(raw)) & (abs(raw) < LEAST_EXPONENT)).all())
    if array.kind == "mixed":
        return float not in map(type, array.items)
    return not _is_scaled(array) or not (_raw(array).astype(int) % 10**array.decimals).any()


def _integers(array: Array) -> Any:
    if array.kind == "mixed":
        return numpy.array([value or 0 for value in array.items], object)
    return _raw(array).astype(int) // 10**array.decimals if _is_scaled(array) else _raw(array)


def _put_reals(array: Array, place: Any) -> None:
    """Each is the float nearest to its decimal, as a parser of the JSON would find."""
    if array.kind != "fixed":
        place[:] = _raw(array) if array.kind == "real" else array.items
        return
    raw, unit = _raw(array), 10**array.decimals
    numpy.divide(raw, float(unit), out=place)
    if unit == 1 or raw.itemsize < 8 or (top := int(abs(raw).max())) <= _EXACT:
        return
    if unit <= 10**9 and top // unit < _EXACT and raw.min() >= 0:  # Such as a time since 1970.
        whole, rest = divmod(raw, unit)
        numpy.add(whole, rest / float(unit), out=place, where=raw > _EXACT)
    else:
        place[:] = array.values()


def _exact_type(kinds: set[str], arrays: Sequence[Array]) -> str | None:
    if kinds != {"number"}:
        return "bool" if kinds == {"boolean"} else None
    # Only a mixed array can hold a number that int64 does not.
    if all(-(2**63) <= (v or 0) < 2**63 for a in arrays if a.kind == "mixed" for v in a.items):
        return "int64"
    fit = all(0 <= (value or 0) < 2**64 for array in arrays for value in array.values())
    return "uint64" if fit else None


def _starts(sizes: Iterable[int]) -> list[int]:
    """Where each part starts, and then where the last ends."""
    return list(itertools.accumulate(sizes, initial=0))


def _join(arrays: Sequence[Array], real: bool) -> Vector:
    """`real` asks for floats even if all its numbers are whole."""
    starts = _starts(array.count for array in arrays)
    places = [(array, slice(at, at + array.count)) for array, at in zip(arrays, starts)]
    nulls = numpy.zeros(starts[-1], bool)
    for array, place in places:
        if array.nulls or not array.data:
            nulls[place] = _nulls_of(array)
    places = [(array, place) for array, place in places if array.has_values()]
    known = [array for array, _ in places]
    kinds = set(map(_kind_of, known))

    if not kinds:
        return Vector("null", nulls=nulls)
    if kinds == {"text"}:
        dictionaries = {id(array.items): array.items for array in known}
        texts = list(itertools.chain.from_iterable(dictionaries.values()))
        firsts = dict(zip(dictionaries, _starts(map(len, dictionaries.values()))))
        codes = numpy.zeros(len(nulls), numpy.min_scalar_type(-len(texts)))
        for array, place in places:
            numpy.add(_raw(array), firsts[id(array.items)], out=codes[place], dtype=codes.dtype)
        vector = Vector("text", codes, texts=texts)
    elif kinds == {"number"} and (real or not all(map(_is_whole, known))):
        vector = Vector("real", numpy.empty(len(nulls)))
        for array, place in places:
            _put_reals(array, vector.values[place])
        vector.values[nulls] = numpy.nan
    elif dtype := _exact_type(kinds, known):
        vector = Vector("exact", numpy.zeros(len(nulls), dtype))
        for array, place in places:
            vector.values[place] = _integers(array)
    else:
        return Vector("mixed", [value for array in arrays for value in array.values()])
    vector.nulls = nulls if nulls.any() else None
    return vector


def _is_real(column: dict[str, str]) -> bool:
    """A time in µs is a real number, even where each one happens to be whole."""
    return column["type"] in ("number", "share") or column.get("unit") in ("us", "ms", "s")


def for_pandas(pandas: Any, column: dict[str, str], arrays: Sequence[Array]) -> Any:
    vector = _join(arrays, _is_real(column))
    if vector.kind == "null":
        vector = Vector("mixed", [None] * len(vector.nulls))
        if column["type"] == "timestamp":
            return pandas.to_datetime(pandas.Series(vector.values, dtype=object), utc=True)
        if _is_real(column):
            return pandas.Series(vector.values, dtype="float64")
    if vector.kind == "mixed":
        return pandas.Series(vector.values, dtype=object)
    if vector.kind == "text":
        texts = pandas.Series(vector.texts)
        if column["type"] == "timestamp":
            texts = pandas.to_datetime(texts, utc=True)
        return pandas.Series(texts.array.take(vector.values), dtype=texts.dtype, copy=False)
    if vector.kind == "real" or vector.nulls is None:
        return pandas.Series(vector.values, copy=False)
    kinds = pandas.arrays
    masked = kinds.BooleanArray if vector.values.dtype == bool else kinds.IntegerArray
    return pandas.Series(masked(vector.values, vector.nulls), copy=False)


def _typed(column: dict[str, str], arrays: Sequence[Array]) -> Vector:
    """Its type follows from the column and not from the values, so that all chunks agree."""
    real = _is_real(column) or any(array.kind == "real" or array.decimals for array in arrays)
    vector = _join(arrays, real)
    if vector.kind == "mixed":
        texts = [value if value is None else str(value) for value in vector.values]
        return Vector("text", numpy.arange(len(texts)), texts=texts)
    if vector.kind == "null":
        dtypes = {"text": "int32", "timestamp": "int32", "boolean": "bool"}
        dtype = dtypes.get(column["type"], "float64" if real else "int64")
        kind = "text" if dtype == "int32" else "null"
        vector = Vector(kind, numpy.zeros(len(vector.nulls), dtype), vector.nulls, [None])
    if vector.kind == "text" and column["type"] == "timestamp":
        times = numpy.array([text[:-1] if text else "NaT" for text in vector.texts], "M8[us]")
        return Vector("timestamp", times[vector.values], vector.nulls)
    return vector


def for_pyarrow(pyarrow: Any, column: dict[str, str], arrays: Sequence[Array]) -> Any:
    vector = _typed(column, arrays)
    if vector.kind == "text":
        return pyarrow.array(vector.texts, pyarrow.large_string()).take(vector.values)
    of_time = pyarrow.timestamp("us", "UTC") if vector.kind == "timestamp" else None
    return pyarrow.array(vector.values, of_time, mask=vector.nulls)


def for_polars(polars: Any, column: dict[str, str], arrays: Sequence[Array]) -> Any:
    vector = _typed(column, arrays)
    if vector.kind == "text":
        return polars.Series(vector.texts, dtype=polars.String).gather(vector.values)
    series = polars.Series(vector.values)
    if vector.kind == "timestamp":
        return series.dt.replace_time_zone("UTC")
    return series if vector.nulls is None else series.set(polars.Series(vector.nulls), None)
