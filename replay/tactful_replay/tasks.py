"""Load the four tasks of Felicioni et al., or a user's labelled file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tactful import labelled
from tactful.errors import TactfulError, first_line
from tactful.labelled import Labelled


@dataclass(frozen=True)
class TaskSource:
    """A source says where a task is on the Hugging Face hub, and how to read its labels."""

    repository: str
    folder: str
    splits: tuple[str, ...]
    label: str
    is_toxic: Callable[[Any], bool]
    key: str | None = None  # the column of a comment's id, if it has a row for each annotator


def _tweets(name: str) -> TaskSource:
    splits = ("train", "validation", "test")
    return TaskSource("cardiffnlp/tweet_eval", name, splits, "label", lambda label: label == 1)


REVISIONS = {
    "cardiffnlp/tweet_eval": "b3a375baf0f409c77e6bc7aa35102b7b3534f8be",
    "stanfordnlp/imdb": "e6281661ce1c48d982bc483cf8a173c1bbeb5d31",
    "ucberkeley-dlab/measuring-hate-speech": "5468f6e118396646b02a2f691e771f6b6d9502ea",
}
TASKS = {
    "toxic": TaskSource(
        "ucberkeley-dlab/measuring-hate-speech",
        "data",
        ("train",),
        "hate_speech_score",
        lambda score: score > 0.5,
        key="comment_id",
    ),
    "imdb": TaskSource(
        "stanfordnlp/imdb", "plain_text", ("train", "test"), "label", lambda label: label == 0
    ),
    "offensive": _tweets("offensive"),
    "hate": _tweets("hate"),
}


def load(name: str, data_dir: Path | None, **reading: Any) -> Labelled:
    """Load a task by name, from `data_dir` or the hub, or else read the file of that name.

    `reading` is passed to `labelled.read`.
    """
    if (task := name.lower()) in TASKS:
        return labelled.read(data_dir / f"{task}.csv", **reading) if data_dir else download(task)
    if not Path(name).exists():
        raise TactfulError(f"{name} is neither a file nor a task ({', '.join(TASKS)})")
    return labelled.read(Path(name), **reading)


def read(path: Path, at_least: int = 1) -> Labelled:
    """Read a labelled file for a benchmark, and refuse one with too few comments."""
    data = labelled.read(path)
    if len(data.texts) < at_least:
        raise TactfulError(f"this takes {at_least:,} comments, and {path} has {len(data.texts):,}")
    return data


def download(task: str) -> Labelled:
    """Download a task. The hub's cache keeps the files, so this needs the network only once."""
    from arro3.io import read_parquet  # pyarrow would not fit in the slim install.

    source = TASKS[task]
    columns = ["text", source.label, source.key] if source.key else ["text", source.label]
    rows = []
    try:
        for split in source.splits:
            path = _fetch(source.repository, f"{source.folder}/{split}-00000-of-00001.parquet")
            table = read_parquet(path).read_all()
            cells = zip(*(table[name].to_pylist() for name in columns), strict=True)
            rows += [dict(zip(columns, row, strict=True)) for row in cells]
    except Exception as error:  # the hub, its HTTP client and the system each have their types
        cause = first_line(error)
        raise TactfulError(
            f"cannot download {task} from {source.repository} ({cause}). "
            f"With --data-dir DIR it is read from DIR/{task}.csv instead."
        ) from None
    if source.key:
        rows = list({row[source.key]: row for row in rows}.values())
    rows = [row for row in rows if (row["text"] or "").strip()]
    toxic = [source.is_toxic(row[source.label]) for row in rows]
    note = f"{len(rows):,} comments from {source.repository}, {sum(toxic):,} toxic"
    return Labelled([row["text"] for row in rows], toxic, [note])


def _fetch(repository: str, file: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = REVISIONS[repository]
    cached = try_to_load_from_cache(repository, file, repo_type="dataset", revision=revision)
    if isinstance(cached, str):
        return cached
    return hf_hub_download(repository, file, repo_type="dataset", revision=revision)
