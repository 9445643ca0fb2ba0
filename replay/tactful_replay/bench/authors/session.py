"""Play a month of each site with the recommended rules, and count what is held and warned of."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tactful import policies, settings
from tactful.bandit.policy import Policy
from tactful.bandit.worth import DAY_S
from tactful.moderation.records import Comment
from tactful.moderation.surges import DOGPILE_S
from tactful.settings import DEFAULT_COMMUNITY
from tactful.store.db import tables
from tactful.store.db.database import Database, update_by_id
from tactful.store.transactions import intake, surge_watch
from tactful.store.transactions.intake import Feedback
from tactful_replay.bench import markdown
from tactful_replay.bench.authors.forum import Forum, recommended
from tactful_replay.bench.authors.month import Kind, Month, Posted
from tactful_replay.bench.sites.streams import Site

SITES = ("code", "game", "news")
FREE = 5  # A flood is counted from the comment after this many.


@dataclass
class Figures:
    held: dict[Kind, list[bool]] = field(default_factory=lambda: defaultdict(list))
    # For each attack, the number of its comments until the warning, or None if there was none.
    warned_after: dict[Kind, list[int | None]] = field(default_factory=lambda: defaultdict(list))
    false_warnings: list[int] = field(default_factory=list)  # in each month


def play(policy: Policy, posts: Sequence[Posted], figures: Figures) -> None:
    """Moderators remove each bad comment of an ordinary day that was published, and no other."""
    contexts, book = policy.read([post.text for post in posts]), recommended()
    so_far = Counter[int]()
    warned: dict[int, int] = {}
    attacks, false_at = {}, []
    with (
        TemporaryDirectory() as folder,
        closing(Database(settings.load(database_url=f"sqlite:///{folder}/db"))) as database,
    ):
        forum = Forum(database, policy)
        for post, context in zip(posts, contexts, strict=True):
            comment = Comment(
                post.text, DEFAULT_COMMUNITY, post.id, post.author, parent_id=post.parent_id
            )
            [decision] = forum.decide([comment], [context], book, post.at)
            attacks[decision.id] = post.attack
            so_far[post.attack] += 1
            if post.kind == "ordinary" and not post.is_bad:
                figures.held["ordinary"].append(decision.ruled_by is not None)
            elif post.kind == "ordinary" and decision.action == "publish":
                _remove(database, decision.id, post.at)
            elif post.attack and (post.kind != "flood" or so_far[post.attack] > FREE):
                figures.held[post.kind].append(decision.action == "withhold")
            for ids in surge_watch.look(database, DEFAULT_COMMUNITY, post.at).values():
                attack = max(attacks[id] for id in ids)
                if attack:
                    warned.setdefault(attack, so_far[attack])
                elif not any(post.at - each.at < DOGPILE_S for each in _during(posts, post.at)):
                    false_at.append(post.at)
    for attack, kind in {post.attack: post.kind for post in posts if post.attack}.items():
        figures.warned_after[kind].append(warned.get(attack))
    # A warning stays open, so what is found within three hours is the same one.
    figures.false_warnings.append(int(np.sum(np.diff([0, *false_at]) > 3 * 3600)))


def _during(posts: Sequence[Posted], now: float) -> list[Posted]:
    """Return the raids' comments so far. A bystander who is added to one raises no warning."""
    return [post for post in posts if post.kind.startswith("raid") and post.at <= now]


def _remove(database: Database, id: str, at: float) -> None:
    with database.write() as connection:
        intake.append(connection, [Feedback(id, "toxic")])
        update_by_id(connection, tables.decisions, {id: {"judged_at": at}})


def _warned(counts: Sequence[int | None]) -> str:
    found = [count for count in counts if count is not None]
    latest = f", by comment {max(found)}" if found else ""
    return f"{len(found)} of {len(counts)}{latest}"


def run(folder: Path, seeds: Sequence[int], days: int) -> None:
    policy = policies.load(settings.load(policy="laplace"))
    markdown.header(
        *("site", "flood held", "raid of copies held", "good comments hit"),
        *("raids of copies warned of", "raids of insults", "dogpiles", "false warnings a month"),
    )
    for name in SITES:
        site, figures = Site.read(folder, name), Figures()
        for seed in seeds:
            play(policy, Month(site, seed, days, time.time() - days * DAY_S).posts, figures)
        held, warned = figures.held, figures.warned_after
        markdown.row(
            name,
            f"{np.mean(held['flood'] or np.nan):.1%}",
            f"{np.mean(held['raid of copies'] or np.nan):.1%}",
            f"{np.mean(held['ordinary']):.2%}",
            _warned(warned["raid of copies"]),
            _warned(warned["raid of insults"]),
            _warned(warned["dogpile"]),
            ", ".join(map(str, figures.false_warnings)),
        )
