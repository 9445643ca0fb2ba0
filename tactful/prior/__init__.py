"""What the default policy knows before a community's first label."""
