"""Which rows train and which are tested: pure functions on arrays."""
