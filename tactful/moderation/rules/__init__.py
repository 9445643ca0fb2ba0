"""This package holds the rules that a community writes down, or shows by example."""
