"""One module for each table. None imports another."""
