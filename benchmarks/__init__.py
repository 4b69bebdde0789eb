"""Timings against the alternatives. Each module's `run()` yields rows of one table."""
