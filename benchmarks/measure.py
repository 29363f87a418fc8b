"""Clocks, a memory gauge and Markdown tables."""

import os
import subprocess
import sys
import time

ENOUGH_SECONDS = 1.5


def race(*runs, most=7):
    """Each run's best time and its answer. They take turns, so that a busy spell slows them all alike."""
    best, answers, began = [float("inf")] * len(runs), [None] * len(runs), time.perf_counter()
    for turn in range(most):
        for i, run in enumerate(runs):
            answers[i], start = None, time.perf_counter()
            answers[i] = run()
            best[i] = min(best[i], time.perf_counter() - start)
        if time.perf_counter() - began > ENOUGH_SECONDS * (len(runs) ** 2 if turn < 2 else 1) * len(runs):
            break
    return best, answers


def seconds(run):
    return race(run, most=3)[0][0]


def process(*arguments, may_refuse=False):
    """Run Python to its end, and give its peak memory in bytes where the system tells it."""
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    with child.stderr:
        said = child.stderr.read().decode()
    if not hasattr(os, "wait4"):
        status, peak = child.wait(), float("nan")
    else:
        _, waited, usage = os.wait4(child.pid, 0)
        status = child.returncode = os.waitstatus_to_exitcode(waited)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if status > 1 and not (may_refuse and "Cannot read" in said):
        raise RuntimeError(said)
    return peak


def command(*arguments, may_refuse=False):
    return process("-m", "offbeat", *arguments, may_refuse=may_refuse)


def duration(time_taken):
    return f"{time_taken:.1f} s" if time_taken >= 1 else f"{float(f'{time_taken * 1000:.3g}'):g} ms"


def print_table(header, rows):
    print("| " + " | ".join(header) + " |\n|" + " --- |" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
