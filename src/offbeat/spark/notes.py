"""The notes of many buckets, joined into the few sentences that one machine would have written."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from offbeat.analysis.assumptions import DAILY, SAMPLED_SERIES, SKEWED, TRENDING, WEEKLY
from offbeat.analysis.coverage import MOST_DATES
from offbeat.spark.buckets import Tables
from offbeat.tables.table import Table

EXAMPLES = 3

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NAMES = rf"""(?:{_QUOTED}|[^'"])+?"""
_NOTE = re.compile(
    rf"For (?:(?P<metrics>(?:{_QUOTED}|, )+(?: and [\d,]+ more)?) in )?"
    rf"(?:all [\d,]+ series|series (?P<few>{_NAMES})"
    rf"|(?P<count>[\d,]+) of [\d,]+ (?:sampled )?series \((?P<some>{_NAMES}); \.\.\.\)): (?P<text>.*)\."
)
_COUNTED = re.compile(r"(?P<count>\d[\d,]*) (?P<what>[^(]*)(?:\((?P<dates>.*?)(?P<more> and others)?\))?(?P<rest>.*)")
_REMARK: dict[str, Any] = {"text": pl.String, "metric": pl.String, "series": pl.Int64, "names": pl.List(pl.String)}


def tally(source: Table, judged: Table, notes: Iterable[str]) -> Tables:
    """A bucket's notes taken apart into what they say and whom they concern, and the sizes that they refer to."""
    sizes, remarks = judged.groups.sizes, list[tuple[Any, ...]]()
    for note in notes:
        if not (found := _NOTE.fullmatch(note)):
            remarks.append((note, None, 0, []))
            continue
        names = [
            name.strip() for name in re.findall(rf"""(?:{_QUOTED}|[^'";])+""", found["few"] or found["some"] or "")
        ]
        count = _number(found["count"]) if found["count"] else len(names) or len(sizes)
        names = names or [judged.series_name(series) for series in range(min(count, EXAMPLES))]
        listed = found["metrics"] or ", ".join(repr(metric.name) for metric in judged.metrics)
        # A list of metrics that was cut short cannot be taken apart.
        metrics = [listed] if listed.endswith(" more") else re.findall(_QUOTED, listed)
        remarks += [(found["text"], metric, count, names) for metric in metrics]
    counts = {"rows": source.frame.height, "series": len(sizes), "longest": int(sizes.max())}
    return {"remarks": pl.DataFrame(remarks, _REMARK, orient="row"), "sizes": pl.DataFrame([counts])}


def joined(table: Table, remarks: pl.DataFrame, sizes: pl.DataFrame) -> list[str]:
    """One sentence for each kind of remark, with the series of all buckets counted together."""
    total, sampled = int(sizes["series"].sum()), int(sizes["series"].clip(0, SAMPLED_SERIES).sum())
    kinds: dict[tuple[str, str | None], list[dict[str, Any]]] = defaultdict(list)
    for remark in remarks.iter_rows(named=True):
        kind = re.sub(r"^\d[\d,]* | \(.*\)|: .*", "", _plural(remark["text"]))
        kinds[kind, remark["metric"]].append(remark)
    shared: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (_, metric), alike in kinds.items():
        text = _summed([remark["text"] for remark in alike])
        among = sampled if text in (SKEWED, TRENDING, WEEKLY, DAILY) else total
        names = sorted((name for remark in alike for name in remark["names"]), key=lambda name: name.lstrip("\"'"))
        shared[text, _which(sum(remark["series"] for remark in alike), names, among, total)].append(metric or "")
    everything, notes = [repr(metric.name) for metric in table.metrics], []
    for (text, which), metrics in shared.items():
        some = "" if set(metrics) >= set(everything) else ", ".join(sorted(metrics, key=str(everything).find)) + " in "
        notes.append(f"For {some}{which}: {text}." if any(metrics) else text)
    return notes


def _which(count: int, names: Sequence[str], among: int, total: int) -> str:
    if count == total > 1:
        return f"all {total:,} series"
    if count <= EXAMPLES:
        return f"series {'; '.join(names)}"
    return f"{count:,} of {among:,}{' sampled' * (among < total)} series ({'; '.join(names[:EXAMPLES])}; ...)"


def _summed(texts: Sequence[str]) -> str:
    """Sentences that differ only in a leading count and a list of examples, as one."""
    parts = [found for text in texts if (found := _COUNTED.fullmatch(_plural(text)))]
    if len(parts) < 2:
        return texts[0] if len(set(texts)) == 1 else f"{min(texts).removesuffix('.')}, among others."
    dates = sorted({date for found in parts if found["dates"] for date in found["dates"].split(", ")})
    more = " and others" * (len(dates) > MOST_DATES or any(found["more"] for found in parts))
    listed = f"({', '.join(dates[:MOST_DATES])}{more})" if dates else ""
    return f"{sum(_number(found['count']) for found in parts):,} {parts[0]['what']}{listed}{parts[0]['rest']}"


def _plural(text: str) -> str:
    return re.sub(r"^1 (\w+) is ", r"1 \1s are ", text)


def _number(text: str) -> int:
    return int(text.replace(",", ""))
