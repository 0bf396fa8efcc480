"""numba's decorators, and the compiled building blocks that other kernels share."""
