"""Read-only questions that span several tables."""
