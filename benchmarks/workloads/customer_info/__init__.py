"""A SOAP service that looks a customer up in a cached table."""

from benchmarks.service_load import service_load

UNIT = "requests/s"
prepare = service_load
