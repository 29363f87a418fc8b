"""The verbs and their results.

`read`, `compare`, `scan`, `check`, `explain` and `clean` each hold a verb, and `classic` the eight single methods.
`options` declares what they take, and `loading` makes a dataset of the data. A `run` puts its blocks of series to the
model, `tabulation` turns each fit into rows, and `findings` gathers those. `coverage` makes the `remarks` that become
each `result`'s notes. `ranked` makes one source's findings into tables, and `apart` stacks those of several.
`consistency` and `rewriting` carry the repairs of `clean` into the user's table.
"""
