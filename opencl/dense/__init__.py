"""The kernels of the dense memories, and the engines that launch them."""
