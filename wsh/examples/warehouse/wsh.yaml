name: warehouse
description: A star schema for two fictional shops. It runs on embedded databases unless the environment names servers.
repository: ${REPOSITORY_URL:-sqlite:.wsh/repository.db}
connections:
  east: ${EAST_URL:-sqlite:data/east.db}
  west: ${WEST_URL:-sqlite:data/west.db}
  shop: ${EAST_URL:-sqlite:data/east.db}  # what the extracts read; the plan puts east or west in its place
  dwh: ${DWH_URL:-sqlite:data/dwh.db}
  finance: ${FINANCE_URL:-sqlite:data/finance.db}
