"""Labelled comments played through a policy, to measure its regret."""
