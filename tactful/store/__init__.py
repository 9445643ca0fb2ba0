"""The store keeps decisions, the feedback ledger and snapshots in SQL, the source of truth."""
