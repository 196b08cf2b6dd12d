"""The catalog queries of each dialect. They bind a schema and, but for TABLES, a table."""

# The tables of a schema, or of the current one if it is empty.
TABLES = {
    "sqlite": """
        SELECT name FROM sqlite_master, (SELECT ? AS space)
        WHERE type = 'table' AND substr(name, 1, 7) <> 'sqlite_'
          AND (space = '' OR lower(substr(name, 1, length(space) + 1)) = lower(space) || '.')
    """,
    "postgres": """
        SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND NOT relispartition
          AND lower(nspname) = lower(coalesce(nullif(?::text, ''), current_schema()))
    """,
    "mysql": """
        SELECT table_name FROM information_schema.tables
        WHERE table_type = 'BASE TABLE' AND table_schema = coalesce(nullif(?, ''), database())
    """,
    "oracle": """
        SELECT table_name FROM all_tables
        WHERE dropped = 'NO' AND upper(owner) = upper(nvl(?, sys_context('USERENV', 'CURRENT_SCHEMA')))
    """,
    "tsql": "SELECT name FROM sys.tables WHERE schema_name(schema_id) = coalesce(nullif(?, ''), schema_name())",
}

# A row for each column: index, unique, of a constraint, plain, valid, kind, column, whether only included.
INDEXES = {
    "sqlite": """
        SELECT i.name, i."unique", i.origin <> 'c', NOT i.partial AND NOT c."desc" AND c.coll = 'BINARY', 1, NULL,
               c.name, 0
        FROM (SELECT ? AS space, ? AS name) want, pragma_index_list(want.name) i, pragma_index_xinfo(i.name) c
        WHERE c.key ORDER BY i.name, c.seqno
    """,
    "postgres": """
        SELECT i.relname::text, indisunique,
               EXISTS (SELECT FROM pg_constraint WHERE conindid = i.oid AND contype IN ('p', 'u', 'x')),
               indpred IS NULL AND amname IN ('btree', 'hash') AND coalesce(indoption[at::int - 1], 0) = 0,
               indisvalid, nullif(amname::text, 'btree'), attname::text, at > indnkeyatts
        FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am am ON am.oid = i.relam
        JOIN pg_class t ON t.oid = indrelid JOIN pg_namespace n ON n.oid = t.relnamespace
        CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY AS k (number, at)
        LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
        WHERE nspname = ? AND t.relname = ? ORDER BY i.relname, at
    """,
    "mysql": """
        SELECT index_name, non_unique = 0, index_name = 'PRIMARY',
               sub_part IS NULL AND index_type = 'BTREE' AND collation = 'A', 1, NULL, column_name, 0
        FROM information_schema.statistics WHERE table_schema = ? AND table_name = ?
        ORDER BY index_name, seq_in_index
    """,
    "oracle": """
        SELECT i.index_name, decode(i.uniqueness, 'UNIQUE', 1, 0),
               (SELECT count(*) FROM all_constraints k
                WHERE k.owner = i.table_owner AND k.table_name = i.table_name AND k.index_name = i.index_name),
               decode(i.index_type, 'NORMAL', 1, 'BITMAP', 1, 0), decode(i.status, 'UNUSABLE', 0, 1),
               decode(i.index_type, 'BITMAP', 'bitmap'), c.column_name, 0
        FROM all_indexes i JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
        WHERE i.table_owner = ? AND i.table_name = ? ORDER BY i.index_name, c.column_position
    """,
    "tsql": """
        SELECT i.name, CAST(i.is_unique AS int), CAST(i.is_primary_key | i.is_unique_constraint AS int),
               IIF(i.type IN (1, 2) AND i.has_filter = 0 AND c.is_descending_key = 0, 1, 0),
               1 - CAST(i.is_disabled AS int), IIF(i.type = 1, 'clustered', NULL),
               col_name(c.object_id, c.column_id), CAST(c.is_included_column AS int)
        FROM sys.indexes i JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id
        WHERE i.object_id = object_id(quotename(?) + '.' + quotename(?)) AND i.name IS NOT NULL
        ORDER BY i.name, c.key_ordinal, c.index_column_id
    """,
}

# A row for each column of each foreign key that leads to the table: schema, table, key, column.
REFERRERS = {
    "sqlite": """
        SELECT '', t.name, k.id, k."from"
        FROM (SELECT ? AS space, ? AS name) want, sqlite_master t, pragma_foreign_key_list(t.name) k
        WHERE t.type = 'table' AND k."table" = want.name COLLATE NOCASE ORDER BY t.name, k.id
    """,
    # Emptying a table empties its partitions. A referring table stands for its own.
    "postgres": """
        WITH RECURSIVE family (id) AS (
            SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = ? AND relname = ?
            UNION SELECT inhrelid FROM pg_inherits JOIN family ON id = inhparent
        )
        SELECT nspname::text, relname::text, conname::text, attname::text
        FROM pg_constraint k JOIN family ON id = confrelid
        JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE contype = 'f'
          AND NOT EXISTS (SELECT FROM pg_constraint up WHERE up.oid = k.conparentid AND up.conrelid <> k.conrelid)
        ORDER BY 1, 2, 3
    """,
    "mysql": """
        SELECT table_schema, table_name, constraint_name, column_name FROM information_schema.key_column_usage
        WHERE referenced_table_schema = ? AND referenced_table_name = ? ORDER BY 1, 2, 3
    """,
    "oracle": """
        SELECT k.owner, k.table_name, k.constraint_name, c.column_name
        FROM all_constraints p
        JOIN all_constraints k ON k.r_owner = p.owner AND k.r_constraint_name = p.constraint_name
        JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
        WHERE p.owner = ? AND p.table_name = ? AND k.status = 'ENABLED' ORDER BY 1, 2, 3
    """,
    "tsql": """
        SELECT object_schema_name(parent_object_id), object_name(parent_object_id), constraint_object_id,
               col_name(parent_object_id, parent_column_id)
        FROM sys.foreign_key_columns
        WHERE referenced_object_id = object_id(quotename(?) + '.' + quotename(?)) ORDER BY 1, 2, 3
    """,
}
