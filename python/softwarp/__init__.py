"""Runs PyTorch's CUDA operators on its CPU kernels: the bridge of docs/reference/pytorch.md."""
