"""Remarks on single series, gathered into a few notes however many series there are.

Remarks go into a short table, the tally, and from there into sentences. Tallies of separate parts of the data can
be stacked, which is how a cluster writes the same notes as one machine.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.dataset import Dataset
from offbeat.data.groups import Integers, key_ranks
from offbeat.notes import Routine
from offbeat.reading import listing

MOST_NAMES, MOST_EXAMPLES = 3, 6

_TALLY: dict[str, Any] = {
    **dict.fromkeys(["text", "metric", "noun", "brief"], pl.String),
    **dict.fromkeys(["series", "among", "count"], pl.Int64),
    **dict.fromkeys(["names", "examples"], pl.List(pl.String)),
    "weights": pl.List(pl.Float64),
}


@dataclass(frozen=True)
class Remark:
    """The words of a note: about some series of a metric or, with no metric, about the table."""

    text: str
    metric: str | None = None
    series: Integers = field(default_factory=lambda: np.empty(0, int))
    among: int = 0
    """The size of the sample that the series were found in, if not all were looked at."""
    noun: str = ""
    count: int = 0
    """With a `noun`, the words start "3 dates are", and `{}` in them stands for the weightiest `examples`."""
    examples: Mapping[str, float] = field(default_factory=dict)
    brief: str | None = None
    """For a routine note, the few words that it shrinks to, which may be none."""


def tally(table: Dataset, remarks: Iterable[Remark]) -> pl.DataFrame:
    alike = defaultdict(list)
    for remark in remarks:
        if len(remark.series) if remark.metric is not None else remark.count or not remark.noun:
            alike[remark.text, remark.metric, remark.noun, remark.brief].append(remark)
    rows = []
    for key, some in alike.items():
        series = np.unique(np.concatenate([remark.series for remark in some]))
        examples = _weightiest(pair for remark in some for pair in remark.examples.items())
        counts = len(series), some[0].among, sum(remark.count for remark in some)
        rows.append((*key, *counts, _first_names(table, series), list(examples), list(examples.values())))
    return pl.DataFrame(rows, _TALLY, orient="row")


def _weightiest(examples: Iterable[tuple[str, float]]) -> dict[str, float]:
    """One more than will be shown, which tells whether there are others."""
    weights: dict[str, float] = defaultdict(float)
    for example, weight in examples:
        weights[example] += weight
    return dict(sorted(weights.items(), key=lambda pair: (-pair[1], pair[0]))[: MOST_EXAMPLES + 1])


def _first_names(table: Dataset, series: Integers) -> list[str]:
    if not (table.by and len(series)):
        return []
    first = series[np.argsort(key_ranks(table.groups.keys[series]))[:MOST_NAMES]]
    return [table.series_name(one) for one in first]


def sentences(tallied: pl.DataFrame, metrics: Sequence[str], total: int) -> list[str]:
    """One sentence for each remark, naming those of the `metrics` and the `total` series that it concerns."""
    alike = defaultdict(list)
    for row in tallied.iter_rows(named=True):
        alike[row["text"], row["metric"], row["noun"]].append(row)
    shared = defaultdict(list)
    for (_, metric, _), rows in alike.items():
        shared[_worded(rows), _which(rows, total), rows[0]["brief"]].append(metric)
    notes = []
    for (text, which, brief), concerned in shared.items():
        some = [metric for metric in metrics if metric in concerned]
        subject = " in ".join(filter(None, [listing(some, 5) if len(some) < len(metrics) else "", which]))
        note = f"For {subject}: {text}." if subject else f"{text[0].upper()}{text[1:]}."
        notes.append(note if brief is None else Routine(note, brief))
    return notes


def _worded(rows: list[dict[str, Any]]) -> str:
    text, noun, count = rows[0]["text"], rows[0]["noun"], sum(row["count"] for row in rows)
    if not noun:
        return text
    examples = list(_weightiest(pair for row in rows for pair in zip(row["examples"], row["weights"], strict=True)))
    listed = ", ".join(sorted(examples[:MOST_EXAMPLES])) + " and others" * (len(examples) > MOST_EXAMPLES)
    return f"{f'1 {noun} is' if count == 1 else f'{count:,} {noun}s are'} {text.format(listed)}"


def _which(rows: list[dict[str, Any]], total: int) -> str:
    names = sorted((name for row in rows for name in row["names"]), key=lambda name: name.lstrip("'\""))
    count, among = (sum(row[column] for row in rows) for column in ("series", "among"))
    if not names:
        return ""
    if count == total > 1:
        return f"all {total:,} series"
    if count <= MOST_NAMES:
        return f"series {'; '.join(names)}"
    whole = f"{among:,} sampled" if among else f"{total:,}"
    return f"{count:,} of {whole} series ({'; '.join(names[:MOST_NAMES])}; ...)"
