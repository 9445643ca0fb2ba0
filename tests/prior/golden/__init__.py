"""What each generation makes of a few made-up texts. Never record a released one again."""

import json
from pathlib import Path

from tactful import policies
from tactful.settings import Settings

TEXTS = [
    "Thanks, that fixed it!",
    "<b>y0u</b> are an 1d10t &amp; a f.o.o.l 😡 #GoAway",
    "[quote]kys[/quote] See https://example.org/a?b=1 or `rm -rf` on my Galaxy A55",
    "What a lovely garden. " * 30 + "You stupid moron.",
]


def file_of(generation):
    return Path(__file__).with_name(f"{generation.name}.json")


def read(generation):
    """Return each text's tokens, and its rows of features by the exact back end."""
    policy = policies.load(Settings(prior=generation.name, backend="torch", device="cpu"))
    return [
        {"tokens": policy.encoder.split(text), "rows": rows.astype(float).round(3).tolist()}
        for text, rows in zip(TEXTS, policy.read(TEXTS), strict=True)
    ]


def record(generation):
    file_of(generation).write_text(json.dumps(read(generation), separators=(",", ":")) + "\n")
