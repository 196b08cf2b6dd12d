"""The hub's stated limits, apart from its code so that the command line can show them without loading it."""

MAX_BODY_MB = 4
BODY_SECONDS = 30.0
DRAIN_SECONDS = 20.0
RELOAD_SECONDS = 300.0
MAX_WAITING_HASHES = 64
USERS_FRESH_SECONDS = 2.0
IDLE_SECONDS = 75.0  # Longer than a load balancer's usual 60, so that it is the one to close.
HANDSHAKE_SECONDS = 10.0
MAX_CONNECTIONS = 10_000
MAX_KEY_LENGTH = 255
SMALL_BODY = 64 << 10
FULL_BODIES_HELD = 32
BACKLOG = 2048
LAST_CALL_SECONDS = 1.0
MAX_PROCESSES = 64
