"""From kernels and IR to native code. Knows no statistics."""
