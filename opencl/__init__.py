"""OpenCL kernels of the sparse distributed memories, and their launchers."""

if __name__ != "cuemem.opencl":  # a second copy would have its own classes and caches
    raise ImportError(f"import this package as cuemem.opencl, not as {__name__}")
