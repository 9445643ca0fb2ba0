"""This package fits and loads what the default policy knows before a community's first label."""
