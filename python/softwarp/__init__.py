"""The bridge that runs PyTorch's CUDA operators on its CPU kernels. See docs/pytorch.md."""
