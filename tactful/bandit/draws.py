"""The randomness of one decision."""

import hmac
import json

import numpy as np

WINDOW_S = 24 * 3600


def generator(secret: str, community: str, text: str, now: float) -> np.random.Generator:
    """The same for the same text all day, so that posting it again buys no second draw."""
    message = json.dumps([community, text, int(now // WINDOW_S)]).encode()
    key = secret.encode(errors="surrogateescape")
    return np.random.default_rng(int.from_bytes(hmac.digest(key, message, "sha256")))
