"""This package takes a comment through precedent, model and controls, and explains the result."""
