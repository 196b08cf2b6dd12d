"""Backs a repository up, and restores it into SQLite or PostgreSQL."""
