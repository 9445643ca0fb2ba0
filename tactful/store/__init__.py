"""SQL is the truth: decisions, the feedback ledger and snapshots. Redis only wakes things up."""
