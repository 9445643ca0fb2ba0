"""Short names for all that features, and the models on them, depend on."""

import hashlib


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]
