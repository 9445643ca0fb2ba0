"""This package stores each community's model versions, and the work that they are owed."""
