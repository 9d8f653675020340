"""A results folder: its layout, its store, the history of what later scans replaced, and what people decided."""
