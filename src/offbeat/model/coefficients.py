"""Written by `python dev.py fit`, from real daily series of 16 sources."""

LEVEL = (0.449, 0.456, 0.754)
"""The next level, from the moves of `autoregression.terms`. The mean of each series' own weights."""
SPREAD = (-0.046, 0.092, 0.27, 0.337, -0.023, 0.291, -0.102)
"""The logarithm of the next error's scale, from `Forecast.evidence`. Laplace maximum likelihood."""
OUTLOOK = (0.275, 0.107, 0.218, 0.456, -0.252, 1.487, 0.3, 0.205, 0.123)
"""The level of the month ahead, from `Outlook.evidence`. Least absolute deviations."""
RANGE = (-2.919, 3.925)
"""The 2.5% and 97.5% quantiles of a month's error, in units of `Outlook.backtest`."""
SHIFT = (-6.145, 1.038, 1.381, 1.526, 1.009, -2.131, 1.136, 2.435, 0.327, 0.268)
"""The log odds that a candidate is a planted shift and not a series' own wandering. Logistic regression."""
