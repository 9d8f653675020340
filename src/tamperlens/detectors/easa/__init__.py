"""EASA: Zhang, Xu, Hu and Ma, "EASA: Fine-Tuning SAM with Edge Attention and Adapters for Image Manipulation
Localization", Chinese Journal of Electronics 34(3), 2025.

Departures: the input size is a setting, and the adapters start at zero, so the untrained network equals SAM.
docs/easa.md lists our readings of what the paper leaves open.
"""
