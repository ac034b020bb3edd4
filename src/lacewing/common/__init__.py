"""What every layer uses: errors, limits, the reading of options, and the types of arrays."""
