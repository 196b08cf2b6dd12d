"""The `customer_info` service behind a WS-Security UsernameToken, beside the open one."""

from benchmarks.service_load import service_load

UNIT = "requests/s"
prepare = service_load
