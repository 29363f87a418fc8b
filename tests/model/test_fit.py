"""The command that fits the coefficients."""

import numpy as np
import polars as pl
from invented import traffic

from benchmarks import fit
from offbeat.model import coefficients


def test_a_level_that_wanders_is_fitted_to_lean_on_its_newest_values(monkeypatch):
    def fitted_on(step):
        for name in fit.MEANINGS:
            monkeypatch.setattr(coefficients, name, getattr(coefficients, name))
        walks = np.exp(np.random.default_rng(0).normal(0, step, (4, 600)).cumsum(axis=1))
        tables = [
            traffic(600, n, 5000 * walk).select(source=pl.lit(str(n)), series=pl.lit("a"), time="date", value="visits")
            for n, walk in enumerate(walks)
        ]
        return fit.fit_all(fit.stretches(pl.concat(tables), per_source=30))

    steady, wandering = fitted_on(0), fitted_on(0.05)
    assert sum(wandering["LEVEL"]) > sum(steady["LEVEL"]) + 1
    assert wandering["RANGE"][0] < -1 < 1 < wandering["RANGE"][1]
