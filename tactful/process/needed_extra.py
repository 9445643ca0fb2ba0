"""Print the extra that `tactful serve` needs with the same flags, for `make serve`."""

import argparse
import re

from tactful import settings
from tactful.errors import TactfulError
from tactful.process import machine
from tactful.settings import Settings

_SHIPPED_PRIOR = re.compile(r"none|\d+\.\d+\.\d+", re.IGNORECASE)
_DECIDING = ("policy", "prior", "encoder", "backend", "device", "encoder_tuning_labels")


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
