"""The trainer: from the feedback ledger to new snapshots."""

import tactful  # noqa: F401  (it makes the old import paths work)
