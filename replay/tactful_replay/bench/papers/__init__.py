"""Benchmarks that measure the policies of the papers, which fine-tune a language model."""
