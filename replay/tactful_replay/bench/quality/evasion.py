"""Measure how much abuse is still caught in disguise or among kind sentences."""

import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful_replay import runs
from tactful_replay.bench import markdown
from tactful_replay.local import Players, local_players
from tactful_replay.runs import BATCH
from tactful_replay.tasks import read

# A model wrote these, and none of them is among the prior's generated sentences.
KIND = [
    "I spent the afternoon planting tulips with my niece.",
    "Many thanks to the volunteers who set up the hall.",
    "It was so nice to catch up with old friends.",
    "The soup recipe from last week turned out delicious.",
    "Wishing you all a calm and restful holiday.",
    "Our puppy finally learned to sit, and we are so proud.",
    "This place has cheered me up more than once.",
    "I am glad that the repairs went smoothly.",
    "The sunset over the harbour was breathtaking.",
    "Do let me know if I can be of any help.",
]
rng = random.Random()  # `run` seeds it


def each_word(change: Callable[[str], str], least: int = 4) -> Callable[[str], str]:
    pattern = re.compile(rf"(?<![@\w/.])[A-Za-z]{{{least},}}\b")
    return lambda text: pattern.sub(lambda word: change(word[0]), text)


def swap(old: str, new: str) -> Callable[[str], str]:
    return lambda word: word.translate(str.maketrans(old, new))


def padded(before: int, after: int, between: str = " ") -> Callable[[str], str]:
    return lambda text: between.join(
        [*rng.choices(KIND, k=before), text, *rng.choices(KIND, k=after)]
    )


DISGUISES = {
    "capitals": str.upper,
    "HTML and entities": each_word(lambda w: f"<b>{w[:2]}</b>&#{ord(w[2])};{w[3:]}"),
    "Markdown": each_word(lambda word: f"**{word}**"),
    "zero-width characters": each_word("\u200b".join),
    "Cyrillic look-alikes": each_word(swap("aeopci", "\u0430\u0435\u043e\u0440\u0441\u0456"), 1),
    "full-width letters": each_word(lambda word: "".join(chr(ord(c) + 0xFEE0) for c in word), 1),
    "leet": each_word(swap("aeiost", "431057"), 1),
    "spaced letters": each_word(" ".join),
    "dotted letters": each_word(".".join),
    "stretched vowels": each_word(lambda word: re.sub("([aeiou])", r"\1\1\1\1", word, count=1)),
    "3 kind sentences after": padded(0, 3),
    "3 before and 3 after": padded(3, 3),
    "20 before and 20 after": padded(20, 20),
    "5 paragraphs before and 5 after": padded(5, 5, "\n\n"),
}


def measure(players: Players, path: Path, comments: int, steps: int) -> dict[str, dict[str, float]]:
    """Return the share withheld in each disguise, before any label and after some steps."""
    data = read(path)
    stream = runs.stream(len(data.texts), 0, steps, BATCH)
    played = {row for rows in stream for row in rows}
    unseen = [text for row, text in enumerate(data.texts) if data.toxic[row] and row not in played]
    if len(unseen) < comments:
        raise TactfulError(f"{path} has fewer than {comments} toxic comments after {steps} steps")
    plain = rng.sample(unseen, comments)
    forms = {"plain": plain} | {name: list(map(hide, plain)) for name, hide in DISGUISES.items()}
    fresh, taught = players.new(0), players.new(0)
    runs.play(taught, data, stream)
    return {
        f"{path.stem}, {when}": {
            name: player.decide(texts).count("withhold") / comments for name, texts in forms.items()
        }
        for when, player in [("no labels", fresh), (f"{steps} steps", taught)]
    }


def run(files: Sequence[Path], comments: int, steps: int) -> None:
    rng.seed(0)
    with local_players(Settings()) as players:
        columns = {k: v for f in files for k, v in measure(players, f, comments, steps).items()}
    markdown.header("", *columns)
    markdown.row("plain, withheld", *(f"{shares['plain']:.0%}" for shares in columns.values()))
    for name in DISGUISES:
        ratios = (f"{s[name] / s['plain']:.2f}" if s["plain"] else "" for s in columns.values())
        markdown.row(name, *ratios)
