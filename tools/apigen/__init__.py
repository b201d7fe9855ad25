"""Generates Softwarp's API surface from NVIDIA's headers and from the definitions in src/api."""
