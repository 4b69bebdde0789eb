"""Kits: from raw data of one field to a table that is ready to audit."""
