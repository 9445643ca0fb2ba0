"""The commands `serve`, `doctor`, `export` and `keys`."""
