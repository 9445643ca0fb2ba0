"""Benchmarks that measure what a large store, a large import and a long run cost."""
