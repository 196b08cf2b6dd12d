"""The fixed tables of a publication repository. Each table of a topic has one more, made on first use."""

COMPONENT = "topic_rows"
PART = "topics_rows"
"""Sorts after the catalog's part, so a backup holds the rows of every instance that it lists."""
MIGRATIONS = [
    [
        "CREATE TABLE wsh_topic_loads (draft BIGINT NOT NULL, writer VARCHAR(2000) NOT NULL,"
        " number BIGINT NOT NULL, table_name TEXT NOT NULL, shape TEXT NOT NULL, variables TEXT NOT NULL,"
        " PRIMARY KEY (draft, writer))",
        "CREATE TABLE wsh_topic_chunks (draft BIGINT NOT NULL, file INTEGER NOT NULL, number INTEGER NOT NULL,"
        " content BLOB NOT NULL, PRIMARY KEY (draft, file, number))",
    ]
]
