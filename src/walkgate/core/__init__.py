"""What every layer shares: errors, findings, results and durations."""
