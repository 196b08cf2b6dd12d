from benchmarks.service_load import Setup
from benchmarks.workloads.customer_info import with_wsh

SETUP = Setup(protected=True, nonce=True, digest=True)
command = with_wsh.command
