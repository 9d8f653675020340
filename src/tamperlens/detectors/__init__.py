"""One folder for each model, with its prediction (ONNX Runtime), and its network and training step (torch)."""
