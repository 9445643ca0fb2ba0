"""This package runs the language models of the papers' policies."""
