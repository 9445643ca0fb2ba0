"""The HTTP service."""

import tactful  # noqa: F401  (it makes the old import paths work)
