"""The worker learns from the feedback ledger, and commits new snapshots."""

import tactful  # noqa: F401  (it makes the old import paths work)
