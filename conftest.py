from importlib.util import find_spec

import pytest

# Looking for doctests imports each module, and these need PySpark.
collect_ignore = [] if find_spec("pyspark") else ["src/offbeat/spark"]


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as a failure, as CI does")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, and --fail-on-skip forbids that.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
