"""What Softwarp adds to a Python: import hooks, the PyTorch bridge, and `softwarp.report`."""
