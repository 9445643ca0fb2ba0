"""This package fine-tunes the encoder into an adapter."""
