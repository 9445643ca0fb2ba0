"""Play labelled comments through a policy, to measure its regret."""

import tactful  # noqa: F401  (it makes the old import paths work)
