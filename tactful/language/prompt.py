"""What a generating model is asked, and which tokens it may answer with."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tactful.cleaning import clean
from tactful.encoder.model_files import ModelFiles
from tactful.errors import TactfulError

QUESTION = 'Is this comment friendly or offensive?\nComment: "{}"'
OPENING, CUE = "The comment is", " So the comment is"
VERDICTS = (" friendly", " offensive")  # publish, withhold

_PLAIN = re.compile(r"[\w ,'.-]+")


class Prompt:
    """The comment is tokenised on its own, so it can forge no turn of the chat."""

    def __init__(self, files: ModelFiles, vocabulary: int, max_tokens: int) -> None:
        self._tokenizer, self._max_tokens = files.tokenizer(), max_tokens
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        before, after = _as_chat(files, QUESTION).split("{}")
        self.before, self.after, self.opening, self.cue = map(
            self._ids, (before, after, OPENING, CUE)
        )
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

    def read(self, text: str) -> NDArray[Any]:
        return np.array(self._ids(clean(text))[: self._max_tokens], np.int32)

    def words(self, tokens: Sequence[int]) -> str:
        said = "".join(_PLAIN.findall(self._tokenizer.decode([*self.opening, *tokens])))
        return " ".join(said.split()) + "…" * (not self.ends[tokens[-1]])


def _as_chat(files: ModelFiles, question: str) -> str:
    config = files.folder / "tokenizer_config.json"
    if not (config.is_file() and b"chat_template" in config.read_bytes()) and not any(
        files.folder.glob("chat_template*")
    ):
        return f"{question}\n"
    from transformers import AutoTokenizer

    tokenizer: Any = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
    turn = [{"role": "user", "content": question}]
    return str(tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True))
