"""Runs exported models, without torch: cards, ONNX sessions, tiling."""
