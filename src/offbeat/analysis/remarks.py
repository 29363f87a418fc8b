"""Remarks on single series, gathered into a few notes however many series there are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from offbeat.tables.groups import Integers
from offbeat.tables.roles import listing
from offbeat.tables.table import Table


@dataclass(frozen=True)
class Remark:
    text: str
    metric: str
    series: Integers


def as_notes(table: Table, remarks: Iterable[Remark], among: int | None = None) -> list[str]:
    """One sentence for each remark, naming the metrics and series that it concerns. `among` is a sample's size."""
    found: dict[tuple[str, str], list[Integers]] = defaultdict(list)
    for remark in remarks:
        if len(remark.series):
            found[remark.text, remark.metric].append(remark.series)
    shared: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (text, metric), parts in found.items():
        shared[text, _which(table, np.unique(np.concatenate(parts)), among)].append(metric)
    notes = []
    for (text, which), metrics in shared.items():
        names = listing(metrics, 5) if len(metrics) < len(table.metrics) else ""
        subject = " in ".join(filter(None, [names, which]))
        notes.append(f"For {subject}: {text}." if subject else f"{text[0].upper()}{text[1:]}.")
    return notes


def _which(table: Table, series: Integers, among: int | None) -> str:
    total = len(table.groups.sizes)
    if not table.by:
        return ""
    if len(series) == total > 1:
        return f"all {total:,} series"
    names = "; ".join(map(table.series_name, series[:3]))
    if len(series) <= 3:
        return f"series {names}"
    return (
        f"{len(series):,} of {f'{among:,} sampled' if among and among < total else f'{total:,}'} series ({names}; ...)"
    )
