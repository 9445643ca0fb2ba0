"""Repeat the experiments of Felicioni et al., over paired seeds, with a report."""
