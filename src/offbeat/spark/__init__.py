"""`compare` and `scan` for Spark DataFrames.

`sampling` settles the columns on the driver, and `source` spreads whole series over the cluster in buckets. The rows
travel in `parcels`, and `buckets` runs the local code on them. `verbs` and `scanning` say what to run, and `results`
holds it all.
"""

try:
    import pandas  # noqa: F401  PySpark needs these two for Arrow, but would say so only once a job runs.
    import pyarrow  # noqa: F401
    import pyspark  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'offbeat.spark needs {error.name}. Install the spark extra: pip install "offbeat[spark]"', name=error.name
    ) from error

from offbeat.spark.results import Comparison, Scan
from offbeat.spark.verbs import compare, scan

__all__ = ["Comparison", "Scan", "compare", "scan"]
