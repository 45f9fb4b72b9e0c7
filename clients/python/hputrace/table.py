"""An answer, as `hputrace-query --format json` gives it."""

from __future__ import annotations

import html
from typing import Any, Iterator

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

    def __init__(self, answer: dict[str, Any]) -> None:
        self.title: str | None = answer.get("title")
        self.stream: str | None = answer.get("stream")
        self.freq_mhz: float | None = answer.get("freq_mhz")
        self.columns: list[dict[str, str]] = answer["columns"]
        self.rows: list[dict[str, Any]] = answer["rows"]
        self.totals: dict[str, Any] = answer["totals"]
        self.warnings: list[dict[str, Any]] = answer.get("warnings", [])
        self.sections = {name: Table(part) for name, part in answer.get("sections", {}).items()}
        #: The unit of each column or total that is a time.
        self.units: dict[str, str] = {c["name"]: c["unit"] for c in self.columns if "unit" in c}
        self.units.update(answer.get("total_units", {}))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)

    def column(self, name: str) -> list[Any]:
        """One column's values."""
        if all(column["name"] != name for column in self.columns):
            raise KeyError(name)
        return [row[name] for row in self.rows]

    def to_pandas(self) -> Any:
        """A DataFrame, whose `attrs` hold the units, totals and warnings.

        Whole numbers stay exact beside unknown values, and a time of day becomes a Timestamp.
        """
        import pandas  # type: ignore

        def series(column: dict[str, str]) -> Any:
            values = self.column(column["name"])
            known = [value for value in values if value is not None]
            kinds = {type(value) for value in known}
            if column["type"] == "timestamp" and kinds <= {str}:
                return pandas.to_datetime(pandas.Series(values), utc=True)
            # A time in µs is a real number, even where each one happens to be whole.
            real = column["type"] in ("number", "share") or column.get("unit") in ("us", "ms", "s")
            if kinds <= {int, float} and (real or float in kinds):
                return pandas.Series(values, dtype="float64")
            if kinds == {int} and len(known) < len(values):
                return pandas.Series(values, dtype="Int64" if max(known) < 2**63 else "UInt64")
            if kinds == {bool} and len(known) < len(values):
                return pandas.Series(values, dtype="boolean")
            return pandas.Series(values, dtype=None if known else object)

        frame = pandas.DataFrame({column["name"]: series(column) for column in self.columns})
        frame.attrs.update(units=self.units, totals=self.totals, warnings=self.warnings)
        return frame

    def _label(self, name: str) -> str:
        return _spell(name) + (f" ({self.units[name]})" if name in self.units else "")

    def _grid(self) -> list[list[str]]:
        names = [column["name"] for column in self.columns]
        shown = [[_spell(row[name]) for name in names] for row in self.rows[:_SHOWN_ROWS]]
        return [[self._label(name) for name in names], *shown]

    def _notes(self) -> list[str]:
        notes = [f"and {len(self) - _SHOWN_ROWS} more rows"] if len(self) > _SHOWN_ROWS else []
        if self.totals:
            totals = (f"{self._label(name)}: {_spell(v)}" for name, v in self.totals.items())
            notes.append(", ".join(totals))
        if self.freq_mhz and set(self.units.values()) - {"cycles"}:
            notes.append(f"at {self.freq_mhz:g} MHz")
        return notes + [f"warning: {_spell(warning['message'])}" for warning in self.warnings]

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
