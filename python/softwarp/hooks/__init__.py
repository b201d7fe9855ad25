"""Import hooks, one module for each client. sitecustomize.py decides which gets an import."""
