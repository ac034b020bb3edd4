"""Stan's values as compiled code holds them, and their checks. Built-in functions and the lowering share these."""
