"""The experiments of Felicioni et al.: policies x tasks x paired seeds, and their report."""
