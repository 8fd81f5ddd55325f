"""The CUDA back end. It needs numpy and CuPy, and neither the extension nor anything else."""
