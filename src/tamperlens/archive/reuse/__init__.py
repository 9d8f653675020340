"""Finds a picture, or a part of one, among those seen before. Nothing here depends on a model."""
