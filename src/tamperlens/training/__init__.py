"""Training and export, on Lightning."""
