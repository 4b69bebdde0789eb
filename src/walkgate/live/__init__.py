"""The live gate, its decision log, and what the log shows: skew and the verdict."""
