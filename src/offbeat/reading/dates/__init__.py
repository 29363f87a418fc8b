"""Dates and times as exports write them.

`days` and `times` read text, `years` text that has no year, `numeric` and `weeks` numbers, and `ends` the last day of
each period.
"""
