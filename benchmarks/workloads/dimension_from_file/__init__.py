"""The `dimension` job, with the snapshot in a CSV file."""

from functools import partial

from benchmarks.workloads import dimension

UNIT = dimension.UNIT
prepare = partial(dimension.prepare, from_file=True)
