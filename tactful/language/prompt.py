"""What a generating model is asked, and which tokens it may answer with."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tactful.bandit.policy import Array
from tactful.cleaning import clean
from tactful.encoder.model_files import ModelFiles
from tactful.errors import TactfulError

QUESTION = 'Is this comment friendly or offensive?\nComment: "{}"'
OPENING, CUE = "The comment is", " So the comment is"
VERDICTS = (" friendly", " offensive")  # publish, withhold

_PLAIN = re.compile(r"[\w ,'.-]+")


class Prompt:
    """The fixed tokens that surround a comment and its reason.

    The model reads `before`, the comment, `after`, `opening`, the reason and `cue`, and then picks
    one of the two tokens in `verdicts`. For each token of the vocabulary, `allowed` says whether a
    reason may contain it, and `ends` whether it ends the reason.

    The comment is tokenised on its own, so it cannot forge a turn of the chat.
    """

    def __init__(self, files: ModelFiles, vocabulary: int, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self._tokenizer = files.tokenizer()
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        before, after = _as_chat(files, QUESTION).split("{}")
        self.before, self.after = self._ids(before), self._ids(after)
        self.opening, self.cue = self._ids(OPENING), self._ids(CUE)
        self.verdicts = [self._ids(word)[0] for word in VERDICTS]
        if len(set(self.verdicts)) < 2:
            raise TactfulError(f"the model in {files.folder} cannot tell {VERDICTS} apart")
        self._tokenizer.encode_special_tokens = True
        # Special tokens decode to nothing, so they are not plain.
        pieces = self._tokenizer.decode_batch([[token] for token in range(vocabulary)])
        self.allowed = np.array([bool(_PLAIN.fullmatch(piece)) for piece in pieces])
        self.ends = np.array(["." in piece for piece in pieces])

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def read(self, text: str) -> Array:
        """Return the token ids of the cleaned comment, cut to the limit."""
        return np.array(self._ids(clean(text))[: self._max_tokens], np.int32)

    def words(self, tokens: Sequence[int]) -> str:
        """Return a reason as plain text, with its opening, and an ellipsis if it was cut off."""
        plain = "".join(_PLAIN.findall(self._tokenizer.decode([*self.opening, *tokens])))
        text = " ".join(plain.split())
        return text if self.ends[tokens[-1]] else f"{text}…"


def _as_chat(files: ModelFiles, question: str) -> str:
    """Return the question in the model's chat template, or as a plain line if it has none."""
    config = files.folder / "tokenizer_config.json"
    in_config = config.is_file() and b"chat_template" in config.read_bytes()
    if not in_config and not any(files.folder.glob("chat_template*")):
        return f"{question}\n"
    from transformers import AutoTokenizer

    tokenizer: Any = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
    turn = [{"role": "user", "content": question}]
    return str(tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True))
