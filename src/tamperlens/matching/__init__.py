"""Finds the same thing in two places: matched points, and the transforms on which they agree."""
