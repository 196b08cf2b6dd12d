"""Execution plans: warehouse loads whose order is derived from their tables."""
