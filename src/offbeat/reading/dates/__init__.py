"""Dates and times as exports write them: `days` and `times` read text, and `numeric` reads numbers."""
