"""Posteriors, policies and rewards: arrays in, arrays out, no I/O."""
