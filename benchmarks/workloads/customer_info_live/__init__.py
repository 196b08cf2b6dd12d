"""The `customer_info` service with each lookup made in PostgreSQL."""

from benchmarks.service_load import service_load

UNIT = "requests/s"
prepare = service_load
