"""Reads an answer in the format that clients/common/render/arrays.c writes and describes."""

from __future__ import annotations

import dataclasses
import json
import struct
from typing import IO, Any, Iterator


@dataclasses.dataclass
class Array:
    """Some rows of one column."""

    kind: str  # "null", "fixed", "real", "boolean", "text" or "mixed"
    count: int
    code: str = "b"  # The type of `data`, as `struct` and numpy both spell it.
    data: bytes = b""
    nulls: bytes = b""  # A byte for each row, if any is null.
    decimals: int = 0  # That whole numbers get in this column's unit.
    #: Of "mixed", the values. Of "text", the dictionary, which other arrays share.
    items: list[Any] = dataclasses.field(default_factory=list)

    def part(self, start: int, stop: int) -> Array:
        width = struct.calcsize(self.code)
        return dataclasses.replace(
            self,
            count=stop - start,
            data=self.data[start * width:stop * width],
            nulls=self.nulls[start:stop],
            items=self.items[start:stop] if self.kind == "mixed" else self.items,
        )

    def has_values(self) -> bool:
        if self.kind in ("null", "mixed"):
            return self.items.count(None) < len(self.items)
        return not self.nulls or 0 in self.nulls

    def values(self) -> list[Any]:
        """What `json` makes of them in the JSON format, where a whole number has no point."""
        if self.kind in ("null", "mixed"):
            return self.items or [None] * self.count
        values: list[Any] = list(struct.unpack(f"={self.count}{self.code}", self.data))
        if self.kind == "text":
            values = [self.items[code] for code in values]
        elif self.kind == "real":
            values = [int(v) if v.is_integer() and abs(v) < LEAST_EXPONENT else v for v in values]
        elif self.decimals:
            unit = 10**self.decimals
            values = [v / unit if v % unit else v // unit for v in values]
        if self.nulls:
            return [None if null else value for value, null in zip(values, self.nulls)]
        return values


#: JSON has an exponent in real numbers from this one up.
LEAST_EXPONENT = 1e15


@dataclasses.dataclass
class Chunk:
    """Some rows of a table, which is 0 for the first and counts on through the sections."""

    table: int
    count: int
    arrays: list[Array]

    def part(self, start: int, stop: int) -> Chunk:
        return Chunk(self.table, stop - start, [array.part(start, stop) for array in self.arrays])


def _take(output: IO[bytes], size: int) -> bytes:
    data = output.read(size)
    if len(data) < size:
        raise EOFError
    return data


def read(output: IO[bytes]) -> Iterator[Chunk | dict[str, Any]]:
    """Yields the answer's start, its chunks, and the answer without its rows.

    Raises EOFError if it breaks off inside one of those.
    """
    dictionaries: dict[int, list[str | None]] = {}
    while size := output.readline():
        record = json.loads(_take(output, int(size)))
        if "arrays" not in record:
            yield record
            continue
        chunk = Chunk(record["table"], record["count"], [])
        for column, fields in enumerate(record["arrays"]):
            array = Array(fields["kind"], chunk.count, decimals=fields.get("decimals", 0))
            if "texts" in fields:
                if fields["afresh"]:
                    dictionaries[column] = [None]
                dictionaries[column] += fields["texts"]
            array.items = dictionaries[column] if array.kind == "text" else fields.get("values", [])
            if "code" in fields:
                array.code = fields["code"]
                array.data = _take(output, chunk.count * struct.calcsize(array.code))
                array.nulls = _take(output, chunk.count * fields["nulls"])
            chunk.arrays.append(array)
        yield chunk
