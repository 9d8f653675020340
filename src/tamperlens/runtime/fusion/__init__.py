"""Runs the default model: traces, a backbone on a view, and the head that fuses them."""
