"""A fingerprint is a short hash of everything that some features or a model depend on."""

import hashlib


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]
