"""What plans do in databases: truncation, indexes, statistics, actions and table definitions."""
