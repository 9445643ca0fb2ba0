"""The HTTP service: the API, the console and their commands."""

import tactful  # noqa: F401  (Importing it makes the old import paths work.)
