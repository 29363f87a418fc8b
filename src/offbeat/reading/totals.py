"""Rows that sum up the others. One that is kept would be the biggest spike in the file."""

import re

import numpy as np
import polars as pl

from offbeat.reading.names import metric_columns
from offbeat.reading.table import is_text, sample

TOTAL = (
    r"(?i)^\W*(?:(?:grand |sub-?|overall |report )?(?:totals?|totale[ns]?|totaux|totais|totaal|totalt|sum|summe|suma)"
    r"|gesamt\w*|insgesamt|summary|average|mean|avg|durchschnitt|mittelwert|promedio|média|moyenne|razem|łącznie|celkem"
    r"|итого|всего|toplam|jumlah|tổng(?: cộng)?|yhteensä|i alt|合計|合计|总计|總計|総計|합계|총계)"
    r"(?: g[eé]n?[eé]?rale?| and averages?| *[:(].*| - .*)?\W*$"
)


def is_total(cell: object) -> bool:
    return isinstance(cell, str) and re.match(TOTAL, cell) is not None


def edge_totals(typed: pl.DataFrame, cells: pl.DataFrame) -> list[int]:
    """The total rows at the top and bottom of a table with no dates."""
    metrics = [typed[name] for name in metric_columns(typed)]
    labels = [column for column in cells if column.name not in {metric.name for metric in metrics}]
    edges = (range(typed.height)[:5], range(typed.height)[:-6:-1])
    named = {row for edge in edges for row in edge if any(is_total(column[row]) for column in labels)}

    def sums_up(row: int, whole: bool) -> list[bool]:
        """For each metric, whether the row reaches the sum of the others (or with `whole`, equals it)."""
        results = []
        for metric in metrics:
            if metric[row] and metric[row] >= (sample(metric).cast(pl.Float64).top_k(2).min() or 0):
                others = np.delete(metric.cast(pl.Float64).fill_null(0).to_numpy(), [row, *named])
                with np.errstate(all="ignore"):
                    ratio = float(metric[row]) / others.sum()
                results.append(bool(abs(ratio - 1) < 1e-9 and np.count_nonzero(others) > 4 if whole else ratio > 0.99))
        return results

    def is_summary(row: int) -> bool:
        if row in named:
            # A search query can be "total" too, but is written in lower case and is no larger than the rest.
            return any(is_total(c[row]) and not c[row].islower() for c in labels) or any(sums_up(row, False))
        if labels and all(column[row] is None and column.null_count() < 3 for column in labels):
            return typed.height > 2 and any(sums_up(row, False))
        # With a label that we do not know, only arithmetic tells, and one short column can add up by chance.
        return sum(sums_up(row, True)) >= (1 if typed.height > 12 else 2)

    found: set[int] = set()
    for edge in edges if metrics and typed.height > 1 else ():
        for row in edge:
            if not is_summary(row):
                break
            found.add(row)
    return sorted(found)


def dated_totals(typed: pl.DataFrame) -> pl.Series | None:
    """The rows that have a date, "Total" for a label, and the sum of the other rows for a value."""
    for column in filter(is_text, typed):
        names = [cell for cell in {*sample(column).to_list(), *column.head(30).to_list()} if is_total(cell)]
        if names:
            totals = column.is_in(names).fill_null(False)
            for name in metric_columns(typed):
                metric = typed[name].cast(pl.Float64)
                total, rest = float(metric.filter(totals).sum()), float(metric.filter(~totals).sum())
                if total and abs(total - rest) < 0.01 * abs(total):
                    return totals
    return None
