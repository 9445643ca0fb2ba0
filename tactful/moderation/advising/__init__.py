"""The adviser is a language model that reads the guidelines, and is asked about a few comments."""
