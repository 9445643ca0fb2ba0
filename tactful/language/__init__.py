"""Run the language models of the papers' policies."""
