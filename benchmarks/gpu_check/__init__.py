"""The GPU check: a bundle that tests and times a GPU back end on a machine with no compiler.

All but bundle.py goes into the bundle, and may import only NumPy and, in with_pytorch.py, PyTorch.
"""
