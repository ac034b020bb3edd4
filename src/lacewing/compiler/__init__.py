"""From kernels and IR to native code. Knows no statistics."""

from lacewing.compiler import algebra as algebra  # which gives nodes their operators
