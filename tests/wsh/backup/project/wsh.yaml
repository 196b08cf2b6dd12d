name: test
repository: ${REPOSITORY:-sqlite:.wsh/repository.db}
connections:
  events: file:events
