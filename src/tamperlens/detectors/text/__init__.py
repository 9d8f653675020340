"""Finds changed, added and erased text."""
