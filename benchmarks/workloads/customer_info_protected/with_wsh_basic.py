from benchmarks.service_load import Setup
from benchmarks.workloads.customer_info import with_wsh

SETUP = Setup(protected=True, basic=True)
command = with_wsh.command
