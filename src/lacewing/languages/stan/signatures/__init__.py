"""The types that Stan's built-in functions, operators and distributions take and give."""
