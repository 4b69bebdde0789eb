"""Clients for outside services. They have been tested against local servers only, never the live services."""
