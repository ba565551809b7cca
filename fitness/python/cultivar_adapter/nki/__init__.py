"""Drives the simulator and compiler of NKI. Nothing here imports PyTorch."""
