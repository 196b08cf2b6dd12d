# The bank example on PostgreSQL and Kafka, for one machine. See docs/kubernetes.md.
name: wsh

x-wsh: &wsh
  build: {context: ., target: bank}
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["reports:/project/data/out"]
  environment:
    WSH_REPOSITORY: postgresql://wsh@postgres:5432/bank
    DWH_URL: postgresql://wsh@postgres:5432/bank
    EVENTS_URL: kafka://kafka:9092
    STATEMENT_URL: http://hub:7333/wsh/services/RealTime/account_statement
    # Outside the URLs, so that it may hold any character.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password and put it in .env}

x-server: &server
  <<: *wsh
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    migrate: {condition: service_completed_successfully}
    feed: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7333/readyz')"]
    interval: 5s
    start_period: 60s

services:
  hub:
    <<: *server
    command: [serve, --role=hub, --host=0.0.0.0, --port=7333]
    ports: ["127.0.0.1:7333:7333"]

  worker:
    <<: *server
    command: [serve, --role=worker, --host=0.0.0.0, --port=7333]

  migrate:
    <<: *wsh
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: wsh
      POSTGRES_DB: bank
      POSTGRES_PASSWORD: *password
    ports: ["127.0.0.1:5433:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./wsh/examples/bank/schema.sql:/docker-entrypoint-initdb.d/schema.sql:ro
    healthcheck:
      # By TCP: the server that applies the schema listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wsh, --dbname=bank]
      interval: 2s
      start_period: 60s

  kafka:
    image: &kafka apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:9092,CONTROLLER://127.0.0.1:9093,OUTSIDE://:9094
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,OUTSIDE://127.0.0.1:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,OUTSIDE:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9094:9094"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      start_period: 60s

  # Sends the example's card transactions, unless an earlier start made their topic.
  feed:
    image: *kafka
    working_dir: /opt/kafka/bin
    entrypoint: [sh, -ec]
    command:
      - |
        topics=$$(./kafka-topics.sh --bootstrap-server kafka:9092 --list)
        echo "$$topics" | grep -qx card-transactions && exit
        ./kafka-topics.sh --bootstrap-server kafka:9092 --create --topic card-transactions
        cat /events/*.jsonl | ./kafka-console-producer.sh --bootstrap-server kafka:9092 --topic card-transactions
    volumes: ["./wsh/examples/bank/data/events/card-transactions:/events:ro"]
    depends_on:
      kafka: {condition: service_healthy}

volumes:
  kafka:
  postgres:
  reports:
