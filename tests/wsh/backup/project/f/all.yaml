mappings:
  number:
    steps:
      - {source: s, file: in.csv, columns: {id: integer}}
      - {sequence: own, nextval: a, currval: null}
      - {sequence: all, nextval: b, currval: null, shared: keys}
      - {target: out, file: out.csv, columns: [a, b]}
  follow:
    steps:
      - {source: s, connection: events, topic: t, columns: {id: integer}}
      - {target: out, file: fed/out.csv}
workflows:
  load:
    variables: {$$Runs: {type: integer, persistent: true}}
    tasks:
      - session: number
      - {assignment: count, set: {$$Runs: $$Runs + 1}}
  feed:
    tasks: [{session: follow}]
  hourly:
    schedule: {every: 1h, missed: run}
    tasks: [{decision: only}]
