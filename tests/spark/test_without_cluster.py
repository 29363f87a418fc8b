"""What needs no Java: the missing extra, and zones."""

import subprocess
import sys

import pytest

from offbeat import InputError


@pytest.fixture
def extra():
    return pytest.importorskip("offbeat.spark", reason="PySpark is not installed; it comes with the spark extra")


@pytest.mark.parametrize("use", ["import offbeat.spark", "import offbeat; offbeat.spark.scan"])
def test_without_pyspark_the_error_names_the_extra(use):
    code = f"import sys; sys.modules['pyspark'] = None; {use}"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", check=False)
    assert 'pip install "offbeat[spark]"' in run.stderr.splitlines()[-1]


def test_sparks_names_of_zones(extra):
    names = ["Europe/Madrid", "Z", "GMT+08:00", "-03:00"]
    assert list(map(extra.sampling.known_zone, names)) == ["Europe/Madrid", "UTC", "+08:00", "-03:00"]
    with pytest.raises(InputError, match=r"spark\.sql\.session\.timeZone"):
        extra.sampling.known_zone("PST")
