"""Runs the steps of a batch session that can be split on Dask workers. The session alone commits."""
