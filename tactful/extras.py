"""Which extra installs what."""

import shlex
import sys
from importlib.util import find_spec

from tactful.errors import TactfulError

# The extra `slim` has every other module.
_EXTRAS = {
    "server": ("torch", "transformers"),
    "reports": ("matplotlib", "pyarrow", "scipy"),
    "peers": ("nncf", "openvino", "profanity_check", "vowpalwabbit"),
}


def has(module: str) -> bool:
    """Return whether a module is installed, without importing it."""
    return find_spec(module) is not None


def missing(module: str, feature: str) -> str:
    """Return a sentence that says how to install the module that a feature lacks."""
    package = module.partition(".")[0]
    extra = next((name for name, held in _EXTRAS.items() if package in held), "slim")
    command = shlex.join([sys.executable, "-m", "pip", "install", f"tactful[{extra}]"])
    return f"{feature} needs {package}, which is not installed. Add it with: {command}"


def require(module: str, feature: str) -> None:
    if not has(module):
        raise TactfulError(missing(module, feature))
