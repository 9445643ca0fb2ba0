"""What each generation makes of a few made-up texts. Never record a released one again."""

import json
from pathlib import Path

from tactful import policies
from tactful.bandit import gists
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
    found = []
    for text, rows in zip(TEXTS, policy.read(TEXTS), strict=True):
        found.append({"tokens": policy.encoder.split(text)})
        if policy.gist_reader:
            found[-1]["words"] = [int(word) for word in gists.words(gists.within(rows[0])) if word]
            rows = gists.for_the_head(rows)
        found[-1]["rows"] = rows.astype(float).round(3).tolist()
    return found


def record(generation):
    file_of(generation).write_text(json.dumps(read(generation), separators=(",", ":")) + "\n")
