"""The trainer: from the feedback ledger to new snapshots."""
