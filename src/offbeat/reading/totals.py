"""Rows that are not data: totals, which would be the biggest spike in the file, and remarks."""

import re
from itertools import takewhile

import numpy as np
import polars as pl

from offbeat.reading.cells import is_text, sample
from offbeat.reading.names import metric_columns
from offbeat.reading.numbers import is_missing

_TOTAL = (
    r"(?i)^\W*(?:(?:grand |sub-?|overall |report )?(?:totals?|totale[ns]?|totaux|totais|totaal|totalt|sum|summe|suma)"
    r"|gesamt[a-z]*|insgesamt|summary|average|mean|avg|durchschnitt|mittelwert|promedio|média|moyenne|razem|łącznie"
    r"|celkem|spolu|összesen|σύνολο|итого|всего|усього|toplam|jumlah|tổng(?: cộng)?|yhteensä|i alt"
    r"|合計|合计|总计|總計|総計|합계|총계|전체)"
    r"(?: g[eé]n?[eé]?rale?| and averages?|\s*[:(：].*| - .*)?\W*$"
)
_EDGE = 5


def is_total(cell: object) -> bool:
    return isinstance(cell, str) and re.match(_TOTAL, cell) is not None


def extra_rows(typed: pl.DataFrame, cells: pl.DataFrame, time: str | None) -> tuple[list[int], list[int]]:
    """The positions of the totals and remarks, and of the other rows whose date is left empty."""
    metric_names = metric_columns(typed)
    metrics = [typed[name] for name in metric_names]
    if not metrics or typed.height < 2:
        return [], []
    if time is None:
        labels = [column for column in cells if column.name not in metric_names]
        return _edge_totals(metrics, labels, by_arithmetic=True), []
    labels = [column for column in typed if is_text(column)]
    remarks, blank = _undated(typed[time], cells.get_column(time, default=None), metrics)
    totals = _dated_totals(metrics, labels, remarks + blank) or _edge_totals(metrics, labels, by_arithmetic=False)
    return sorted({*remarks, *totals}), sorted({*blank} - {*totals})


def _undated(times: pl.Series, cells: pl.Series | None, metrics: list[pl.Series]) -> tuple[list[int], list[int]]:
    """The same for rows with no time. Those in neither list have a date that is misspelled."""
    if times.null_count() in (0, len(times)):
        return [], []
    rows, dated = times.is_null().arg_true(), times.is_not_null().arg_true()
    written = pl.Series([None] * len(rows), dtype=pl.String) if cells is None else cells[rows].cast(pl.String)
    # At either end, a word is a total's label in whatever language. With digits in it, it may be a slip.
    remark = ~written.str.contains("[0-9]").fill_null(False)
    remark |= pl.select(pl.all_horizontal(metric[rows].is_null() for metric in metrics)).to_series()
    remark &= (rows < dated[0]) | (rows > dated[-1])
    remark |= written.str.contains(_TOTAL).fill_null(False)
    return rows.filter(remark).to_list(), rows.filter(~remark & is_missing(written)).to_list()


def _dated_totals(metrics: list[pl.Series], labels: list[pl.Series], undated: list[int]) -> list[int]:
    """The rows that have a date, "Total" for a label, and the sum of the other rows for a value."""
    for column in labels:
        seen = {cell for part in (sample(column), column.head(20), column.tail(20)) for cell in part.to_list()}
        if not any(map(is_total, seen)):
            continue
        rows = column.cast(pl.String).str.contains(_TOTAL).fill_null(False).scatter(undated, None)
        # "Total: Account" and "Total: Search" stand side by side, so together they come to more than the rest.
        most = np.inf if any(is_total(cell) and re.search("[:：]", cell) for cell in seen) else 1.01
        for metric in metrics:
            total, rest = (float(metric.filter(side).cast(pl.Float64).sum()) for side in (rows, ~rows))
            if rest and 0.99 <= total / rest <= most:
                return rows.arg_true().to_list()
    return []


def _edge_totals(metrics: list[pl.Series], labels: list[pl.Series], *, by_arithmetic: bool) -> list[int]:
    """The totals at the top and bottom. Without `by_arithmetic`, only those that both look and add up like one."""
    height = len(metrics[0])
    edges = (range(height)[:_EDGE], range(height)[: -_EDGE - 1 : -1])

    def names(row: int) -> list[str]:
        return [column[row] for column in labels if is_total(column[row])]

    def shares(row: int) -> list[float]:
        """Each metric's value in this row over the sum of the other rows."""
        found = []
        for metric in metrics:
            value = float(metric[row] or 0)
            # Looking at a sample first spares a pass over a long column.
            if value > 0 and (sample(metric).cast(pl.Float64) > value).sum() < _EDGE:
                skipped = [row, *(other for edge in edges for other in edge if names(other))]
                others = np.delete(metric.cast(pl.Float64).fill_null(0).to_numpy(), skipped)
                if np.count_nonzero(others) > 1 and (rest := float(np.abs(others).clip(max=1e300).sum())):
                    found.append(value / rest)
        return found

    def is_summary(row: int) -> bool:
        unlabelled = any(column[row] is None and column.null_count() < min(3, height - 1) for column in labels)
        if not by_arithmetic:
            return bool(unlabelled or names(row)) and any(abs(share - 1) < 1e-6 for share in shares(row))
        # A search query can be "total" too, but is written in lower case and is no larger than the rest.
        if not all(name.islower() for name in names(row)):
            return True
        if names(row) or (unlabelled and all(column[row] is None for column in labels)):
            return any(share > 0.99 for share in shares(row))
        # With a label that we do not know, only the sums tell, and one column of small counts can add up by chance.
        exact = sum(abs(share - 1) < 1e-9 for share in shares(row)) if labels else 0
        return exact >= (1 if height > 12 else 2) and height > 4 and max(metric[row] or 0 for metric in metrics) >= 500

    return sorted({row for edge in edges for row in takewhile(is_summary, edge)})
