"""What a table means, and its series as blocks for the model.

1. `roles` makes a `Dataset` of a typed table: `axis` finds the time, `keys` what tells rows apart, and `describing` the
   `metrics`, with `ratios`, `averages` and the hints of `vocabulary`. `bulk_export` knows Search Console's own layout.
2. Before a scan, `unstacking`, `strays`, `present`, `stamps`, `subtotals`, `running`, `top_rows` and `resampling` bring
   it to one row for each series and period, in that order.
   A list with no dates gets what predicts its rows from `predictors`, with the help of `two_periods`.
3. `series` and `segments` lay those out on a `timeline`, as a `block` for each batch and metric.
"""
