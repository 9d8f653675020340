"""Scans many files: workers, the output folder and resuming."""
