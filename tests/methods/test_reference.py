"""The single methods against numbers worked out independently: see tests/data/reference/README.md."""

import json
import math
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import offbeat
from offbeat import methods

REFERENCE = Path(__file__).parents[1] / "data" / "reference"
CASES, EDGES = (
    json.loads((REFERENCE / f"{name}.json").read_text(encoding="utf-8")) for name in ("cases", "edge_cases")
)
pytestmark = pytest.mark.filterwarnings("ignore::offbeat.DataWarning")


def each_case(key):
    cases = [case for case in CASES if key in case["exact"]]
    return pytest.mark.parametrize(
        ("values", "exact"), [pytest.param(case["values"], case["exact"][key], id=case["name"]) for case in cases]
    )


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0 if np.all(expected) else 1e-14)


def column(result, name):
    return [getattr(step, name) for step in result.steps]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_summary(case):
    sample, exact = methods.Sample(np.array([case["values"]])), case["exact"]
    for name in "mean", "sd", "median":
        assert getattr(sample, name)[0] == close(exact[name])
    assert [sample.q1[0], sample.q3[0]] == close([exact["tukey"]["q1"], exact["tukey"]["q3"]])
    g, p = methods.grubbs_statistic(sample)
    assert [g[0], p[0]] == close([exact["grubbs_10"]["G"], exact["grubbs_10"]["p_two_sided"]])


@each_case("zscore")
def test_zscore(values, exact):
    assert offbeat.zscore(values).labels == exact["flagged_3"]
    assert offbeat.zscore(values, threshold=2).labels == exact["flagged_2"]


@each_case("tukey")
def test_tukey(values, exact):
    for result, right in (offbeat.tukey(values), exact["k_1_5"]), (offbeat.tukey(values, k=3), exact["k_3"]):
        assert result.labels == right["flagged"]
        assert [result.lower, result.upper] == close([right["lower"], right["upper"]])


@each_case("modified_z")
def test_modified_zscore(values, exact):
    result = offbeat.modified_zscore(values)
    assert result.labels == exact.get("flagged_mean_ad_fallback", exact["flagged"])
    if exact["mad"]:
        assert result.scores == close(0.6745 * (values - np.median(values)) / exact["mad"])


@each_case("adjbox")
def test_adjusted_boxplot(values, exact):
    result = offbeat.adjusted_boxplot(values)
    assert result.labels == exact["flagged"]
    assert [result.lower, result.upper] == close([exact["lower"], exact["upper"]])


@each_case("grubbs_10")
def test_grubbs(values, exact):
    one_side = "greater" if exact["side"] == "high" else "less"
    for alternative, sides in ("two-sided", "two_sided"), (one_side, "one_sided"):
        result = offbeat.grubbs(values, alternative=alternative)
        (step,) = result.steps
        assert step.position == exact["index"]
        assert [step.statistic, step.u, step.critical] == close([exact["G"], exact["U"], exact[f"critical_{sides}"]])
        assert step.p_value == close(exact[f"p_{sides}"])
        assert result.labels == [exact["index"]] * (exact[f"p_{sides}"] < 0.05)


@each_case("grubbs_iterated")
def test_iterated_grubbs(values, exact):
    assert offbeat.grubbs(values, iterate=True).labels == sorted(exact["outliers_two_sided"])
    # The reference goes on until the one-sided p reaches 0.05.
    result = offbeat.grubbs(values, alpha=0.1, iterate=True)
    assert result.labels == sorted(exact["outliers_one_sided"])
    for ours, theirs in ("position", "index"), ("n", "n"), ("statistic", "G"), ("p_value", "p_two_sided"):
        assert column(result, ours) == close([step[theirs] for step in exact["steps"]])


@each_case("rosner")
def test_esd(values, exact):
    result = offbeat.esd(values, max_outliers=exact["k"])
    assert result.labels == sorted(exact["outliers"])
    for ours, theirs in ("position", "index"), ("statistic", "R"), ("critical", "lambda"):
        assert column(result, ours) == close(exact[theirs])


@each_case("dixon")
def test_dixon(values, exact):
    result = offbeat.dixon(values)
    (step,) = result.steps
    assert step.position == (np.argmax(values) if exact["side"] == "high" else np.argmin(values))
    assert step.statistic == close(exact["Q"])
    assert step.p_value == close(exact["p_two_sided"], rel=1e-7)
    assert [-result.scores.min(), result.scores.max()] == close([exact["Q_low"], exact["Q_high"]])
    assert result.labels == [step.position] * (exact["p_two_sided"] < 0.05)


@each_case("hampel")
def test_hampel(values, exact):
    scored = set(range(3, len(values) - 3)) - set(exact["zero_mad"])
    assert [i for i in offbeat.hampel(values).labels if i in scored] == exact["flagged"]


FUNCTIONS = {name: getattr(offbeat, name) for name in methods.METHODS}
ALIASES = {"modified_z": offbeat.modified_zscore, "grubbs_iterated": partial(offbeat.grubbs, iterate=True)}
GISTS = {
    "constant_inexact_decimal": "all values are equal",
    "mad_zero": "MAD is 0.*1.253314",
    "iqr_zero_sparse": "IQR is 0",
    "infinity": "1 infinite value is flagged",
    "all_missing": "all 5 are missing",
    "two_values": "at least 3 values, but got 2",
    "z_cannot_reach_3": "with 10 values .z. cannot exceed 2.85",
    "esd_k_too_near_n": "at most 4 here",
    "dixon_two_of_three_equal": "other values are all equal",
}
OBSERVED = {
    "flagged": lambda result: result.positions.tolist(),
    "labels": lambda result: result.labels,
    "lower": lambda result: result.lower,
    "upper": lambda result: result.upper,
    "missing": lambda result: np.flatnonzero(np.isnan(result.scores)).tolist(),
    "max_abs_z": lambda result: np.abs(result.scores[np.isfinite(result.scores)]).max(),
    "lambda": lambda result: column(result, "critical"),
    "p_two_sided": lambda result: column(result, "p_value"),
    **dict.fromkeys("GRQ", lambda result: column(result, "statistic")),
}


def edge_runs():
    for edge in EDGES:
        if "values" in edge and edge["method"] != "seasonal":
            for name in FUNCTIONS if edge["method"] == "all" else [edge["method"]]:
                yield pytest.param(edge, (FUNCTIONS | ALIASES)[name], id=f"{edge['name']}-{name}")


@pytest.mark.parametrize(("edge", "method"), list(edge_runs()))
def test_edge_case(edge, method):
    values, right = [math.inf if value == "inf" else value for value in edge["values"]], dict(edge["right"])
    if "dtype" in edge or "index" in edge:
        values = pd.Series(values, dtype=edge.get("dtype"), index=edge.get("index"))
    run = partial(method, values, **{{"k": "max_outliers"}.get(k, k): v for k, v in edge.get("params", {}).items()})
    if "error" in right:
        with pytest.raises(offbeat.InputError, match=GISTS[edge["name"]]):
            run()
        return
    doubted = right.pop("warning", None)
    with (
        pytest.warns(offbeat.DataWarning, match=GISTS[edge["name"]])
        if doubted
        else warnings.catch_warnings(action="error")
    ):
        result = run()
    for key, expected in right.items():
        if key in OBSERVED:
            assert np.atleast_1d(OBSERVED[key](result)) == close(np.atleast_1d(expected)), key
        else:
            assert f"{key} = {expected:.6g}" in repr(result).lower()
