"""Inner loops: the arithmetic on clean, padded blocks."""
