"""Seeded simulations with a known truth. Each module's `run(scale)` yields the lines of a Markdown table."""
