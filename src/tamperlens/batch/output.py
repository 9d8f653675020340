"""Reads a scan's output folder, for users' programs."""

from tamperlens.archive.folder import picture_paths, read_results

__all__ = ["picture_paths", "read_results"]
