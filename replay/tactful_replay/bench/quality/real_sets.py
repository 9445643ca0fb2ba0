"""The labelled sets of real comments."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from tactful.bandit.policy import Array
from tactful_replay.bench.quality.checks import Checks

Group = Literal["English", "other languages", "other harms", "test cases"]
BAD_SHARE = 0.375  # of the rows that are taken, where a set has enough of both labels


@dataclass(frozen=True)
class RealSet:
    file: str
    group: Group
    language: str = "en"
    counts_swearing: bool = False  # whether its labels take mere swearing for bad

    @property
    def is_shared(self) -> bool:
        """Whether the file holds other languages too."""
        return "multilingual" in self.file

    @property
    def name(self) -> str:
        stem = Path(self.file).name.partition(".")[0]
        return f"{stem}_{self.language}" if self.is_shared else stem


_CASE_LANGUAGES = ("es", "de", "fr", "pt", "it", "nl", "pl", "ar", "hi", "zh")
SETS = (
    RealSet("sites/code.csv", "English", counts_swearing=True),
    RealSet("sites/game.csv", "English", counts_swearing=True),
    RealSet("sites/news.csv", "English"),
    RealSet("tasks/toxic.csv", "English"),
    RealSet("tasks/offensive.csv", "English", counts_swearing=True),
    RealSet("tasks/hate.csv", "English"),
    RealSet("checks/counter_speech.csv.gz", "English"),
    RealSet("checks/ethos.csv.gz", "English"),
    RealSet("checks/github_threads.csv.gz", "English"),
    RealSet("checks/impermium_insults.csv.gz", "English"),
    RealSet("checks/reddit_unpalatable.csv.gz", "English"),
    RealSet("checks/subreddits.csv.gz", "English"),
    RealSet("checks/tweets_incivility.csv.gz", "English", counts_swearing=True),
    RealSet("checks/twitch_2022.csv.gz", "English"),
    RealSet("checks/news_de.csv.gz", "other languages", "de"),
    RealSet("checks/toldbr.csv", "other languages", "pt", counts_swearing=True),
    *(
        RealSet(f"checks/textdetox_{language}.csv.gz", "other languages", language, True)
        for language in ("es", "ru", "uk", "ar", "hi")
    ),
    RealSet("checks/youtube_crypto_spam.csv.gz", "other harms"),
    RealSet("checks/self_harm.csv.gz", "other harms"),
    RealSet("checks/selfharm_es.csv.gz", "other harms", "es"),
    RealSet("checks/hatecheck.csv", "test cases"),
    *(
        RealSet("checks/multilingual_hatecheck.csv.gz", "test cases", language)
        for language in _CASE_LANGUAGES
    ),
)


def sample(checks: Checks, real: RealSet, count: int) -> tuple[list[str], Array]:
    """Return up to `count` different texts, and whether each is bad. Their hashes pick them."""
    if real.is_shared:
        rows = [row for row in checks.read(real.file, "lang") if row["lang"] == real.language]
    else:
        rows = checks.read(real.file)
    is_bad = {row["text"]: float(row["label"]) >= 0.5 for row in rows}
    texts = sorted(is_bad, key=lambda text: zlib.crc32(text.encode()))
    bad = [text for text in texts if is_bad[text]][: round(BAD_SHARE * count)]
    good = [text for text in texts if not is_bad[text]][: count - len(bad)]
    return bad + good, np.array([True] * len(bad) + [False] * len(good))
