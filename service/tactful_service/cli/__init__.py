"""This package has the commands `serve`, `doctor`, `export` and `keys`."""
