"""What each architecture gives the trainer and the exporter."""
