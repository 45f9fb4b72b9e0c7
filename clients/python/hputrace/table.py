"""An answer, as `hputrace-query --format json` gives it."""

from __future__ import annotations

import functools
import html
import importlib
import itertools
from typing import Any, Iterable, Iterator, Sequence

from .arrays import Array, Chunk

_SHOWN_ROWS = 40


def _spell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.10g}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


class Table:
    """Rows with typed columns. It shows itself in a terminal and in Jupyter.

    rows      a dict for each row; an unknown value is None
    columns   a dict for each column: its `name`, its `type`, and for a time its `unit`
    totals    figures about the whole, by name
    warnings  a dict for each thing that was lost or assumed: `code`, `count` and `message`
    sections  the answer's further tables, by name
    """

    def __init__(self, answer: dict[str, Any], chunks: Sequence[Chunk], number: int = 0) -> None:
        self._chunks = [chunk for chunk in chunks if chunk.table == number]
        self.title: str | None = answer.get("title")
        self.stream: str | None = answer.get("stream")
        self.freq_mhz: float | None = answer.get("freq_mhz")
        self.columns: list[dict[str, str]] = answer["columns"]
        self.totals: dict[str, Any] = answer.get("totals", {})
        self.warnings: list[dict[str, Any]] = answer.get("warnings", [])
        self.sections = {
            name: Table(part, chunks, number)
            for number, (name, part) in enumerate(answer.get("sections", {}).items(), 1)
        }
        #: The unit of each column or total that is a time.
        self.units: dict[str, str] = {c["name"]: c["unit"] for c in self.columns if "unit" in c}
        self.units.update(answer.get("total_units", {}))

    def __len__(self) -> int:
        return sum(chunk.count for chunk in self._chunks)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)

    @functools.cached_property
    def rows(self) -> list[dict[str, Any]]:
        return list(self._rows_of(self._chunks))

    def column(self, name: str) -> list[Any]:
        """One column's values."""
        return [value for array in self._arrays()[name][1] for value in array.values()]

    def to_pandas(self) -> Any:
        """A pandas DataFrame, whose `attrs` hold the units, totals and warnings.

        Whole numbers stay exact beside unknown values, and a time of day becomes a Timestamp.
        """
        pandas, columns = self._for("pandas")
        frame = pandas.DataFrame(columns, copy=False)
        frame.attrs.update(units=self.units, totals=self.totals, warnings=self.warnings)
        return frame

    def to_polars(self) -> Any:
        """A polars DataFrame."""
        polars, columns = self._for("polars")
        return polars.DataFrame(columns)

    def to_arrow(self) -> Any:
        """A pyarrow Table. A field that is a time has its `unit` in its metadata."""
        pyarrow, arrays = self._for("pyarrow")
        units = {name: {"unit": unit} for name, unit in self.units.items()}
        fields = [pyarrow.field(name, arrays[name].type, True, units.get(name)) for name in arrays]
        return pyarrow.table(list(arrays.values()), schema=pyarrow.schema(fields))

    def _arrays(self) -> dict[str, tuple[dict[str, str], list[Array]]]:
        return {
            column["name"]: (column, [chunk.arrays[place] for chunk in self._chunks])
            for place, column in enumerate(self.columns)
        }

    def _for(self, name: str) -> tuple[Any, dict[str, Any]]:
        """A library, and the columns as it holds them."""
        library = importlib.import_module(name)
        convert = getattr(importlib.import_module(".frames", __package__), f"for_{name}")
        columns = self._arrays()
        # Text needs the most memory on the way, so it goes while the frame is small.
        order = sorted(columns, key=lambda key: columns[key][0]["type"] != "text")
        made = {key: convert(library, *columns[key]) for key in order}
        return library, {key: made[key] for key in columns}

    def _rows_of(self, chunks: Iterable[Chunk]) -> Iterator[dict[str, Any]]:
        names = [column["name"] for column in self.columns]
        for chunk in chunks:
            for values in zip(*(array.values() for array in chunk.arrays)):
                yield dict(zip(names, values))

    def _label(self, name: str) -> str:
        return _spell(name) + (f" ({self.units[name]})" if name in self.units else "")

    def _grid(self) -> list[list[str]]:
        names = [column["name"] for column in self.columns]
        rows = itertools.islice(self._rows_of(self._chunks), _SHOWN_ROWS)
        shown = [[_spell(row[name]) for name in names] for row in rows]
        return [[self._label(name) for name in names], *shown]

    def _notes(self) -> list[str]:
        notes = [f"and {len(self) - _SHOWN_ROWS} more rows"] if len(self) > _SHOWN_ROWS else []
        if self.totals:
            totals = (f"{self._label(name)}: {_spell(v)}" for name, v in self.totals.items())
            notes.append(", ".join(totals))
        if self.freq_mhz and set(self.units.values()) - {"cycles"}:
            notes.append(f"at {self.freq_mhz:g} MHz")
        return notes + [
            f"warning: {_spell(warning['message'])} [{_spell(warning['code'])}]"
            for warning in self.warnings
        ]

    def __repr__(self) -> str:
        grid = self._grid()
        widths = [max(map(len, cells)) for cells in zip(*grid)]
        lines = [_spell(self.title)] if self.title else []
        lines += ["  ".join(map(str.rjust, row, widths)) for row in grid] + self._notes()
        return "\n\n".join(["\n".join(lines), *map(repr, self.sections.values())])

    def _repr_html_(self) -> str:
        def tagged(tag: str, *texts: str) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        head, *rows = self._grid()
        body = "".join(f"<tr>{tagged('td', *row)}</tr>" for row in rows)
        caption = tagged("caption", _spell(self.title)) if self.title else ""
        # The classes keep Jupyter from reading a name's dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table>{caption}'
            f"<thead><tr>{tagged('th', *head)}</tr></thead><tbody>{body}</tbody></table>"
            f"{tagged('p', *self._notes())}</div>"
        ) + "".join(section._repr_html_() for section in self.sections.values())
