"""Questions asked of a table: audit, compare, ablate."""
