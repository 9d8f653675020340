"""The default model: a frozen DINOv2 and a small head that weighs its features against the traces."""
