"""Checks of the methods' options. Each gives the option back as a plain Python value."""

import math
from numbers import Integral, Real

from offbeat.errors import InputError


def positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"`{name}=` must be a number above 0, but is {value!r}.")
    return float(value)


def significance(alpha: object) -> float:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise InputError(f"`alpha=` must be a number between 0 and 1, such as 0.05 for 5%, but is {alpha!r}.")
    return float(alpha)


def whole(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}=` must be a whole number, at least {least}, but is {value!r}.")
    return int(value)


def one_of(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"`{name}=` must be {' or '.join(map(repr, choices))}, but is {value!r}.")
