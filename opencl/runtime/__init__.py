"""What the dense and the label kernels share: a device's context, its programs and its buffers."""
