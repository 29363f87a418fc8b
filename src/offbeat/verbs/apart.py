"""Sources that are judged apart, such as the exports of twelve clients: their tables and notes as one."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from offbeat.data.dataset import result_names
from offbeat.data.frames import bare
from offbeat.notes import Routine, reworded
from offbeat.reading import listing
from offbeat.report.export import as_text
from offbeat.report.views import View

SOURCE = "source"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Sources:
    """What there is to know of a verb's input besides the tables that were judged."""

    name: str = ""
    refused: Mapping[str, str] = field(default_factory=dict)
    """By its name, why a source was not judged."""
    notes: tuple[str, ...] = ()
    is_several: bool = False

    def stacked(self, tables: Mapping[str, pl.DataFrame], ours: Collection[str] = ()) -> pl.DataFrame:
        """The sources' tables as one. With several, it is led by `source`, and the columns in `ours` come last."""
        if not self.is_several:
            return next(iter(tables.values()))
        parts = []
        for name, table in tables.items():
            columns = dict(zip(self.shown(table.columns), table, strict=True))
            parts.append({SOURCE: pl.repeat(name, table.height, dtype=pl.String, eager=True), **columns})
        names = sorted(dict.fromkeys(name for part in parts for name in part), key=lambda name: name in ours)
        blanks = [pl.Series(dtype=pl.Null).clear(len(part[SOURCE])) for part in parts]
        return pl.DataFrame(
            {name: joined([part.get(name, blank) for part, blank in zip(parts, blanks, strict=True)]) for name in names}
        )

    def shown(self, names: Sequence[str]) -> tuple[str, ...]:
        """The user's columns as `stacked` names them."""
        return result_names(names, [SOURCE]) if self.is_several else tuple(names)

    def shared(self, parts: Mapping[str, View], drawn: Mapping[str, View], notes: tuple[str, ...]) -> dict[str, Any]:
        """The fields that any view has, from those of the sources. Its tables hold only the `drawn` ones."""
        keys = list(dict.fromkeys(key for view in drawn.values() for key in view.keys))
        labels = list(dict.fromkeys(label for view in drawn.values() for label in view.labels if label not in keys))
        # Null in a key that a source lacks means all of it, as it does in a segment.
        segments = [key for key in keys if any(key in view.segments or key not in view.keys for view in drawn.values())]
        steps = {view.step for view in drawn.values()}
        return {
            "source": self.name,
            "time_name": next((view.time_name for view in drawn.values() if view.time_name), None),
            "step": steps.pop() if len(steps) == 1 else None,
            "keys": (SOURCE, *self.shown(keys)),
            "segments": self.shown(segments),
            "labels": self.shown(labels),
            "notes": notes,
            "metrics": {title: metric for view in parts.values() for title, metric in view.metrics.items()},
            "parts": parts,
        }

    def told(self, notes: Sequence[tuple[str, Sequence[str]]]) -> tuple[str, ...]:
        """Each source's name and notes as one list. A note that several have is given once."""
        if not self.is_several:
            return (*self.notes, *notes[0][1])
        holders = defaultdict(list)
        for name, own in notes:
            for note in own:
                holders[note].append(name)
        refusals = (f"{name!r} was not judged. {reason}" for name, reason in self.refused.items())
        said = (
            note if len(names) == len(notes) > 1 else reworded(note, f"In {listing(names, _MOST_NAMED)}: {note}")
            for note, names in holders.items()
        )
        count = len(notes) + len(self.refused)
        return (
            Routine(f"The files are {count:,} separate sources, and each is judged alone."),
            *refusals,
            *self.notes,
            *said,
        )


def joined(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns end to end, in a type that holds them all. Times of different zones keep their wall clock.

    >>> joined([pl.Series([7]), pl.Series(["a"]), pl.Series([None])]).to_list()
    ['7', 'a', None]
    """
    columns = [bare(column) for column in columns]
    kinds = {column.dtype for column in columns} - {pl.Null}
    if len(kinds) > 1 and all(kind in (pl.Date, pl.Datetime) for kind in kinds):
        columns = [c.dt.replace_time_zone(None) if c.dtype == pl.Datetime else c for c in columns]
        return pl.concat(column.cast(pl.Datetime("us")) for column in columns)
    if len(kinds) > 1 and not all(kind.is_numeric() for kind in kinds):
        return pl.concat(map(as_text, columns))
    return pl.concat((column.to_frame() for column in columns), how="vertical_relaxed").to_series()
