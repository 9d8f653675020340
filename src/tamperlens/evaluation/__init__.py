"""Judges models: metrics, robustness, comparison sheets and calibration."""
