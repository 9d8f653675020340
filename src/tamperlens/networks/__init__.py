"""The torch networks and their losses."""
