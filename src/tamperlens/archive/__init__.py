"""A results folder: its layout, its store, and the history of what later scans replaced."""
