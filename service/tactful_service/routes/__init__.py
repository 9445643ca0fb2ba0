"""The routes: parse, one call, answer. Those that touch SQL run in threads."""
