"""Benchmarks of what Tactful sees across comments: floods, raids, dogpiles and names."""
