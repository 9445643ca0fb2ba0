"""Benchmarks that compare Tactful's speed with its peers' and with the limit of the machine."""
