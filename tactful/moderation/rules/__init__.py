"""The rules that a community writes down, or shows by example."""
