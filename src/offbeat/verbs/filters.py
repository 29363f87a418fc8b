"""The options that keep only some incidents and trends."""

from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.clock import Clock
from offbeat.errors import InputError
from offbeat.verbs.findings import Findings
from offbeat.verbs.options import Options
from offbeat.verbs.remarks import Remark


def filtered(findings: Findings, options: Options) -> Findings:
    """The findings with those incidents set aside that the filters do not let through."""
    impact = pl.col("actual") - pl.col("expected")
    # A stuck value has no direction or size that could be trusted.
    wanted = large_enough(options, impact, impact / pl.col("expected").abs()) | (pl.col("kind") == "stuck")
    if options.severity:
        wanted &= pl.col("major") == (options.severity == "major")
    if options.since is not None:
        wanted &= pl.col("stop") > _tick(findings.run.dataset.clock, options.since)
    if all(getattr(options, name) is None for name in ("since", "direction", "min_change", "min_impact", "severity")):
        return findings
    kept, rest = findings.incidents.filter(wanted), findings.incidents.filter(~wanted)
    remark = Remark("left out by the filters", noun="incident", count=rest.height)
    return replace(findings, incidents=kept, passed_over=rest, options=options, remarks=[*findings.remarks, remark])


def large_enough(options: Options, impact: pl.Expr, change: pl.Expr) -> pl.Expr:
    """Whether a change goes in the `direction` that was asked for, and reaches `min_change` and `min_impact`."""
    way = {None: impact == impact, "down": impact < 0, "up": impact > 0}[options.direction]
    return (
        way & (change.abs().fill_nan(np.inf) >= (options.min_change or 0)) & (impact.abs() >= (options.min_impact or 0))
    )


def _tick(clock: Clock, since: object) -> int:
    if isinstance(since, int) == clock.is_dated:
        wanted = "a date such as 2025-03-14" if clock.is_dated else "a period's number, as the data has no dates"
        raise InputError(f"`since=` takes {wanted}, not {since!s}.")
    return since if isinstance(since, int) else clock.tick_of(since)  # type: ignore[arg-type]
