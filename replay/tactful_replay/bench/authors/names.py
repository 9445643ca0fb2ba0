"""Measure the share of some names, or websites, that a new community withholds."""

from collections.abc import Sequence
from pathlib import Path

from tactful import policies, settings
from tactful.bandit.rewards import Rewards
from tactful.moderation import signatures
from tactful.moderation.records import NO_TEXT, Comment
from tactful_replay.bench import markdown

SHOWN = 10


def _signed(line: str) -> Comment:
    if line.startswith(("http://", "https://")):
        return Comment(NO_TEXT, "", author_url=line)
    return Comment(NO_TEXT, "", author_name=line)


def run(files: Sequence[Path]) -> None:
    policy = policies.load(settings.load(policy="laplace"))
    markdown.header("file", "names", "withheld", "among them")
    for file in files:
        lines = filter(None, map(str.strip, file.read_text("utf-8-sig", "replace").splitlines()))
        judged = signatures.judge_all(list(map(_signed, lines)), policy, policy.read)
        bad = [name.value for name, found in judged.items() if found.risk >= Rewards().threshold]
        share = len(bad) / max(1, len(judged))
        markdown.row(file.name, len(judged), f"{share:.2%}", ", ".join(bad[:SHOWN]))
