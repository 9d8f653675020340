"""Forgeries with exact masks, made from any folder of photos."""
