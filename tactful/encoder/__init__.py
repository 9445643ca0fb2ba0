"""This package turns texts into features: it splits them into windows, and encodes those."""
