"""Make a model's next version, from one batch or by a rebuild."""
