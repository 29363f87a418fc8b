"""Monitors over time.

`rounds` takes each monitor of `configuration` through `following`, which:

1. asks `arrivals` which periods are new or restated, and has those judged as `check` would;
2. gives each incident to the alert that `matching` says it belongs to, or to a new one;
3. has `endings` decide, by the evidence of `recovery`, whether each open alert is over, in the words of `retelling`;
4. asks `lateness` whether the feed has stopped.

What is to be remembered is declared in `memory` and kept by `state`. News goes out through `delivery`.
"""

import os
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from offbeat.watch.outcome import Watch


def watch(
    path: str | os.PathLike[str],
    *,
    as_of: date | str | None = None,
    ack: str | Sequence[str] | None = None,
    dry_run: bool = False,
    replay: date | str | None = None,
) -> "Watch":
    """Run the monitors of a TOML file, send what is news, and remember it in a file beside that one.

    `as_of` takes a date or time as now. `ack` accepts the open alerts with these keys, and runs no monitor. `dry_run`
    stores and sends nothing. `replay` is a dry run of every morning from that date on, starting with no memory.

    A monitor or a delivery that fails is in the result's `failures`. `InputError` is for a monitor file or a state
    that cannot be used at all.
    """
    from offbeat.verbs.options import WatchOptions
    from offbeat.watch.rounds import watched

    return watched(path, WatchOptions(as_of=as_of, ack=ack, dry_run=dry_run, replay=replay))
