"""Tactful: comment moderation that learns each community's rules from its feedback."""
