"""Cut a multilingual encoder's vocabulary to the pieces that our languages use.

The word table is most of the encoder, and most of its rows are of other languages or have capitals.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from tokenizers import Tokenizer

SPECIAL = 4  # the first pieces: the marks of the start, padding, the end and an unknown character
# A piece that the texts lack can be kept for its frequency elsewhere, if it has only these letters.
_OURS = re.compile(r"[▁a-zà-öø-üąćęłńśźżğış\u0430-\u0457\u0621-\u064a\u0900-\u097f\u3040-\ud7af]+")


def trimmed(
    model: Any, tokenizer: Tokenizer, texts: Mapping[str, Sequence[str]], size: int
) -> Tokenizer:
    """Keep `size` rows of the model's word table, and return the tokenizer that goes with them.

    `texts` are by language, and each language counts the same however few texts it has. Every
    single character is kept, so a word that loses its piece is still spelt out.
    """
    tokenizer.no_padding()
    tokenizer.no_truncation()
    described = json.loads(tokenizer.to_str())
    pieces = described["model"]["vocab"]
    use = [_use_elsewhere(piece, score) for piece, score in pieces]
    for of_language in texts.values():
        encoded = tokenizer.encode_batch_fast(of_language, add_special_tokens=False)
        counts = Counter(id for each in encoded for id in each.ids)
        total = counts.total()
        for id, count in counts.items():
            use[id] += count / total
    use[:SPECIAL] = [math.inf] * SPECIAL
    kept = sorted(sorted(range(len(pieces)), key=lambda id: -use[id])[:size])

    table = model.embeddings.word_embeddings.weight[kept].detach()
    model.embeddings.word_embeddings = torch.nn.Embedding.from_pretrained(table, freeze=False)
    model.config.vocab_size = len(kept)
    described["model"]["vocab"] = [[pieces[id][0], round(pieces[id][1], 3)] for id in kept]
    described["added_tokens"] = described["added_tokens"][:SPECIAL]
    return Tokenizer.from_str(json.dumps(described))


def _use_elsewhere(piece: str, log_frequency: float) -> float:
    if piece != piece.lower():
        return 0
    if len(piece) == 1:
        return math.inf
    return math.exp(log_frequency) if _OURS.fullmatch(piece) else 0
