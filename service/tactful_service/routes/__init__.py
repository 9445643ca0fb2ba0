"""Each route parses a request, makes one call and answers. Those that use SQL run in threads."""
