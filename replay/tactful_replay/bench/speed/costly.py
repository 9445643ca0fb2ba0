"""Search for texts that cost more to decide on than prose of their size."""

import itertools
import random
import string
import time
from collections.abc import Callable, Iterator, Sequence

from tactful import policies
from tactful.cleaning import remembering
from tactful.moderation import likeness
from tactful.settings import Settings
from tactful_replay.bench import markdown

SHOWN = 12
_EMOJI = [chr(code) for code in (*range(0x1F600, 0x1F650), *range(0x1F400, 0x1F4FD))]
_ATOMS = [
    *string.punctuation,
    *" \n\taAi1я中한ﷺ½é\u0301\u0316\u200d\ufe0f😂👨🇧🏽",
    *("http://", "www.", "&amp;", "<a ", "<b>", "[b]", "[code]", "```", "**", "kys ", "Ã©", "a."),
    *("> ", "[quote]", "[/quote]", "![", "](", "[url]", "\u202e"),
]
_KNOWN = [("$#",), ("👨\u200d",), ("\u0301\u0316",), ("😂🤣",), ("a ",), ("\n",), ("diaf ",)]
_ALPHABETS = {
    "random emoji": _EMOJI,
    "random signs": string.punctuation,
    "random letters": string.ascii_lowercase + " " * 5,
    "one long word": string.ascii_lowercase,
    "random spaced letters": [f"{letter} " for letter in string.ascii_lowercase],
    "random leet": "a1e3o0s5$*#@ ",
    "random Hangul": [*map(chr, range(0xAC00, 0xB000)), *" " * 300],
}


def _candidates(tries: int, size: int, rng: random.Random) -> Iterator[tuple[str, str]]:
    """Yield named texts of at least `size` bytes: random ones, and short motifs that repeat."""
    for name, alphabet in _ALPHABETS.items():
        yield name, "".join(rng.choices(alphabet, k=size))
    drawn = (rng.choices(_ATOMS, k=rng.randint(1, 4)) for _ in range(tries))
    for motif in map("".join, itertools.chain(_KNOWN, drawn)):
        yield (
            f"`{motif!a}`".replace("|", r"\|"),
            f"x {motif * (size // len(motif.encode()) + 1)}",
        )


def _seconds(work: Callable[[str], object], text: str, size: int) -> float:
    cut = text.encode()[:size].decode(errors="ignore")
    started = time.process_time()
    with remembering():
        work(cut)
        likeness.of(cut)
    return time.process_time() - started


def run(texts: Sequence[str], tries: int, size: int, seed: int) -> None:
    """Rank candidates by their cleaning and tokenizing. Encode the random ones and the worst."""
    policy = policies.on_encoder(policies.load(Settings(policy="laplace", threads=1)))
    assert policy
    prose = " ".join(itertools.islice(itertools.cycle(texts), size // 10))
    policy.read([prose[:1000]])

    def costs(text: str) -> list[float]:
        return [_seconds(lambda t: policy.read([t]), text, each) for each in (size // 10, size)]

    found = dict(_candidates(tries, size, random.Random(seed)))
    motifs = [name for name in found if name not in _ALPHABETS]
    motifs.sort(key=lambda name: -_seconds(policy.encoder.split, found[name], size))
    usual = costs(prose)
    print(
        f"Prose takes {usual[0]:.2f} s at {size // 10:,} bytes, and {usual[1]:.2f} s at {size:,}."
    )
    markdown.header("text", "over prose, at a tenth", "over prose, whole", "whole over a tenth")
    for name in [*_ALPHABETS, *motifs[:SHOWN]]:
        small, large = costs(found[name])
        markdown.row(
            name, f"{small / usual[0]:.2f}", f"{large / usual[1]:.2f}", f"{large / small:.1f}"
        )
