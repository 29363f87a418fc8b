"""Written by `python dev.py fit`, from real daily series of 16 sources."""

LEVEL = (0.449, 0.456, 0.753)
"""The next level, from the moves of `autoregression.terms`. The mean of each series' own weights."""
SPREAD = (-0.046, 0.093, 0.267, 0.337, -0.013, 0.297, -0.101)
"""The logarithm of the next error's scale, from `Forecast.evidence`. Laplace maximum likelihood."""
OUTLOOK = (0.264, 0.106, 0.225, 0.446, -0.255, 1.493, 0.394, 0.198, 0.092)
"""The level of the month ahead, from `Outlook.evidence`. Least absolute deviations."""
RANGE = (-2.923, 3.805)
"""The 2.5% and 97.5% quantiles of a month's error, in units of `Outlook.backtest`."""
SHIFT = (-6.282, 1.006, 1.403, 1.618, 1.012, -2.154, 1.205, 2.515, 0.509)
"""The log odds that a candidate is a planted shift and not a series' own wandering. Logistic regression."""
