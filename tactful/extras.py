"""This module knows which extra installs what, and which one some settings call for.

`python -m tactful.extras FLAGS` prints the extra that `tactful serve FLAGS` needs.
"""

import argparse
import re
import shlex
import sys
from importlib.util import find_spec

from tactful import machine, settings
from tactful.errors import TactfulError
from tactful.settings import Settings

# The extra `slim` has every other module.
_EXTRAS = {
    "server": ("torch", "transformers"),
    "reports": ("matplotlib", "pyarrow", "scipy"),
    "peers": ("nncf", "openvino", "profanity_check", "vowpalwabbit"),
}
_SHIPPED_PRIOR = re.compile(r"none|\d+\.\d+\.\d+", re.IGNORECASE)
_DECIDING = ("policy", "prior", "encoder", "backend", "device", "encoder_tuning_labels")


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


def needed(wanted: Settings) -> str:
    """Return `server` if the settings or a GPU call for torch, and otherwise `slim`."""
    asks_for_tuning = "encoder_tuning_labels" in wanted.model_fields_set
    reasons = (
        wanted.policy not in ("laplace", "igw"),
        wanted.encoder or not _SHIPPED_PRIOR.fullmatch((wanted.prior or "none").strip()),
        wanted.backend == "torch",
        wanted.device == "cuda" or (wanted.device == "auto" and machine.has_nvidia_driver()),
        asks_for_tuning and wanted.encoder_tuning_labels,
    )
    return "server" if any(reasons) else "slim"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in _DECIDING:
        parser.add_argument(f"--{name.replace('_', '-')}", nargs="?")
    try:
        print(needed(settings.load(**vars(parser.parse_known_args()[0]))))
    except TactfulError:
        print("slim")  # `tactful serve` will name the bad setting.
