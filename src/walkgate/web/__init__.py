"""The HTTP service and the dashboard."""
