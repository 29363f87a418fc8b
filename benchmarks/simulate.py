"""Invented web traffic with planted events, for measuring detectors.

A series is negative-binomial counts around a mean with growth, slow drift, weekly and yearly patterns and
day-to-day memory. Events are sized in units of the noise, so that they range from barely visible to obvious.
"""

from dataclasses import dataclass

import numpy as np

HOUR, DAY = 3_600, 86_400
GROUPS = ("steady", "growth", "small counts", "empty weekends", "gaps", "short", "rate", "hourly")
STEPS_PER_EVENT = 70


@dataclass(frozen=True)
class Event:
    """A spike, drop, outage or shift. `end` is inclusive; a shift ends where it starts."""

    kind: str
    start: int
    end: int


@dataclass(frozen=True)
class Simulated:
    """One series, with NaN for missing steps of `step` seconds."""

    group: str
    step: int
    values: np.ndarray
    events: list[Event]


def simulate(group: str, rng: np.random.Generator, *, clean: bool = False, length: int | None = None) -> Simulated:
    """Draw one series of a group in `GROUPS`; a clean one has no events."""
    step = HOUR if group == "hourly" else DAY
    length = length or int(rng.choice({"short": [28, 45, 60, 90], "hourly": [672]}.get(group, [180, 365, 480, 730])))
    days = np.arange(length) * step / DAY
    low, high = {"small counts": (0.5, 8), "rate": (100, 3_000)}.get(group, (30, 20_000))
    level = np.exp(rng.uniform(np.log(low), np.log(high)))
    mean = level * _trend(group, days, rng) * _pattern(group, days, rng)

    noise, memory = rng.uniform(0.04, 0.2), rng.uniform(0, 0.6)
    factor, events = (1, []) if clean else _events(mean, noise, step, rng)
    # Half of the variance lingers from step to step, and half is new at each.
    lingering = np.convolve(rng.normal(size=length + 49), memory ** np.arange(50), "valid") * np.sqrt(1 - memory**2)
    fresh = rng.gamma(2 / noise**2, noise**2 / 2, length)
    values = rng.poisson(mean * factor * np.exp(lingering * noise / np.sqrt(2)) * fresh).astype(float)

    if group == "rate":
        values /= 40 * level
    if group == "gaps":
        missing = rng.random(length) < 0.08
        missing[[0, -1, *(event.start for event in events)]] = False
        values[missing] = np.nan
    return Simulated(group, step, values, events)


def suite(per_group: int, seed: int, *, clean: bool = False) -> list[Simulated]:
    """The same number of series from every group."""
    rng = np.random.default_rng(seed)
    return [simulate(group, rng, clean=clean) for group in GROUPS for _ in range(per_group)]


def _trend(group: str, days: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    years = days / 365.25
    growth = rng.uniform(0.6, 1.6) if group == "growth" else rng.normal(0, 0.15)
    swing = rng.uniform(0, 0.2) * np.sin(2 * np.pi * (years + rng.random()))
    drift = np.cumsum(rng.normal(0, rng.uniform(0, 0.01) * np.sqrt(days[1]), len(days)))
    return np.exp(growth * years + swing + drift)


def _pattern(group: str, days: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    weekend = 0.01 if group == "empty weekends" else rng.uniform(0.9 if group == "rate" else 0.5, 1.1)
    week = np.array([1, 1, 1, 1, 1, weekend, weekend]) * rng.lognormal(0, 0.04, 7)
    pattern = week[(days.astype(int) + rng.integers(7)) % 7]
    return pattern * np.exp(-rng.uniform(0.4, 1) * np.cos(2 * np.pi * days)) if group == "hourly" else pattern


def _events(mean: np.ndarray, noise: float, step: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Event]]:
    """The factor that events apply to the mean. Each has a stretch of its own, so that none overlap."""
    factor, events = np.ones(len(mean)), []
    for stretch in np.array_split(np.arange(len(mean)), max(1, len(mean) // STEPS_PER_EVENT)):
        busy = stretch[mean[stretch] >= np.median(mean[stretch]) / 2]
        start = end = int(rng.choice(busy[: max(1, len(busy) * 2 // 3)]))
        count = mean[start] * factor[start]
        unit = np.sqrt(noise**2 + 1 / count)
        kind = str(rng.choice(["spike", "drop", "outage", "shift"], p=[0.35, 0.3, 0.2, 0.15]))
        if count < 20 or (kind == "shift" and (start < 20 or any(event.kind == "shift" for event in events))):
            kind = "spike"
        if kind == "shift":
            factor[start:] *= np.exp(rng.choice([-1, 1]) * max(rng.choice([3, 5]) * unit, 0.2))
        elif kind == "outage":
            end += int(rng.integers(0, 12 if step == HOUR else 5))
            factor[start : end + 1] *= rng.choice([0, 0.05, 0.2])
        else:
            size = rng.choice([3, 4, 6, 10]) * unit
            factor[start] *= 1 + size if count < 20 else np.exp(size if kind == "spike" else -size)
        events.append(Event(kind, start, end))
    return factor, events
