"""Labelled sets of photos: readers, splits and synthesis."""
