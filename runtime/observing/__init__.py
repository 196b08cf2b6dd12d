"""What the engine tells of its work: counts, spans and the requests that it serves."""
