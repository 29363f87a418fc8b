"""Trend, seasons, noise and shifts, on 2-D blocks with one series per row."""

from offbeat.model.detection import FALSE_ALARMS, detect, detect_unordered
from offbeat.model.fitted import FittedModel, fit
from offbeat.model.incidents import KINDS, Incidents
from offbeat.model.peers import Peers, forecast

__all__ = [
    "FALSE_ALARMS",
    "KINDS",
    "FittedModel",
    "Incidents",
    "Peers",
    "detect",
    "detect_unordered",
    "fit",
    "forecast",
]
