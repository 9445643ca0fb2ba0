"""The benchmark of house rules."""
