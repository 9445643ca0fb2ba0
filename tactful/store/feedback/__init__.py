"""This package stores feedback, says which of it stands, and takes it back."""

from tactful.moves import forwarded

__getattr__ = forwarded(__name__)
