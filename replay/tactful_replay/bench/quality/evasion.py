"""How much abuse is still caught in disguise, or among kind sentences.

.venv/bin/python benchmarks/evasion.py DIR/toxic.csv DIR/offensive.csv
"""

import random
import re
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tactful import labelled, policies
from tactful.settings import Settings
from tactful_replay import runs
from tactful_replay.local import Contexts, LocalPlayer

COMMENTS = 300
# Model-written, and none of them is among the prior's generated sentences.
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
rng = random.Random(0)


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


def measure(path: Path) -> dict[str, dict[str, float]]:
    """Before any label, and after 100 steps on other rows: the share of toxic rows withheld."""
    data, policy = labelled.read(path), policies.load(Settings())
    stream = runs.stream(len(data.texts), 0, 100, 32)
    played = {row for rows in stream for row in rows}
    plain = rng.sample(
        [t for i, t in enumerate(data.texts) if data.toxic[i] and i not in played], COMMENTS
    )
    forms = {"plain": plain} | {name: list(map(hide, plain)) for name, hide in DISGUISES.items()}
    with closing(Contexts(policy, Settings().cache_dir)) as contexts:
        fresh, taught = (LocalPlayer(policy, contexts, 0) for _ in range(2))
        runs.play(taught, data, stream)
        return {
            f"{path.stem}, {when}": {
                name: player.decide(texts).count("withhold") / COMMENTS
                for name, texts in forms.items()
            }
            for when, player in [("no labels", fresh), ("100 steps", taught)]
        }


if __name__ == "__main__":
    columns = {k: v for path in sys.argv[1:] for k, v in measure(Path(path)).items()}
    print("| |", *(f"{name} |" for name in columns), "\n|---" + "|---" * len(columns) + "|")
    print("| plain, withheld |", *(f"{own['plain']:.0%} |" for own in columns.values()))
    for name in DISGUISES:
        print(f"| {name} |", *(f"{own[name] / own['plain']:.2f} |" for own in columns.values()))
