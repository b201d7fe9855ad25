"""The PyTorch bridge, which runs CUDA operators on PyTorch's CPU kernels.

Start at registration.py. The C++ is in ../csrc, which build.py compiles for the installed PyTorch.
"""
