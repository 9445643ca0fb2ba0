"""Benchmarks that measure how well the default policy decides and learns."""
