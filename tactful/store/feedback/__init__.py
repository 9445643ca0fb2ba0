"""This package stores feedback, says which of it stands, and takes it back."""
