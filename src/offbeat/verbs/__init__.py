"""The verbs and their results.

`read`, `compare`, `scan`, `check`, `explain` and `clean` each hold a verb, and `single` the eight single methods.
A scan turns options into `settings`, puts `panels` of series and their `timing` to the model,
and gathers `findings`: from separate `series`, or from the `nodes` of `segments`, among which `attribution` picks the
causes. `coverage` and `assumptions` make `remarks`, which become each `result`'s notes.
"""
