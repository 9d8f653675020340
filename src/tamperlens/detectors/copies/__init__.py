"""Exact copies within a photo, which prove an edit without any model."""
