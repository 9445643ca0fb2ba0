"""The way of one comment, from the rules to its statement of reasons."""
