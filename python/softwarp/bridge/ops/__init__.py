"""CUDA kernels written in Python, mostly as decompositions into operators that the CPU has."""
