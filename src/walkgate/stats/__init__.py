"""Statistics on arrays: no I/O, no data frames, no clock."""
