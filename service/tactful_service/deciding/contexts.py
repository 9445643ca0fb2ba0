"""Get what the model reads of each comment, and encode no text a second time."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
from cachetools import TTLCache

from tactful.bandit.policy import Array, Policy
from tactful.bandit.stand_ins import linear_head
from tactful.moderation.records import Comment
from tactful.store.db.database import Database
from tactful.store.transactions import recording

KEPT_S = 600
ENTRY_BYTES = 512  # what an entry costs beside its features

# A key has the policy's fingerprint, the community and the text's hash. With the community in it,
# the speed of an answer does not show what was posted in another.
Key = tuple[str, str, bytes]


def _keys(policy: Policy, comments: Sequence[Comment]) -> dict[Comment, Key]:
    return {c: (policy.fingerprint, c.community, recording.text_hash(c.text)) for c in comments}


class Contexts:
    def __init__(self, database: Database, cache_bytes: int) -> None:
        self._database, self._lock = database, threading.Lock()
        self._recent: TTLCache[Key, Array] = TTLCache(cache_bytes, KEPT_S, getsizeof=_size)

    def of(
        self, policy: Policy, comments: Sequence[Comment], known: Mapping[Key, Array]
    ) -> list[Array]:
        """Return each comment's context. Those that are `known` were read ahead."""
        keys = _keys(policy, comments)
        read, stored = self._gather(policy, keys, known)
        return [stored[c] if c in stored else read[keys[c]] for c in comments]

    def ahead(self, policy: Policy, comments: Sequence[Comment]) -> dict[Key, Array]:
        """Encode what `of` would have to encode for these comments."""
        return self._gather(policy, _keys(policy, comments), {})[0]

    def expire(self) -> None:
        """Forget the old entries, which would otherwise stay until a new one comes."""
        with self._lock:
            self._recent.expire()

    def _gather(
        self, policy: Policy, keys: Mapping[Comment, Key], known: Mapping[Key, Array]
    ) -> tuple[dict[Key, Array], dict[Comment, Array]]:
        with self._lock:
            found = {k: known[k] if k in known else self._recent.get(k) for k in keys.values()}
        read = {key: context for key, context in found.items() if context is not None}
        stored = self._stored(policy, [c for c, key in keys.items() if key not in read])
        texts = {key: c.text for c, key in keys.items() if key not in read and c not in stored}
        new = dict(zip(texts, policy.read([*texts.values()]) if texts else (), strict=True))
        with self._lock:
            for key, context in new.items():
                # Token ids would be the text itself, which an erasure could not reach here.
                if context.dtype.kind == "f" and _size(context) <= self._recent.maxsize:
                    self._recent[key] = context
        return read | new, stored

    def _stored(self, policy: Policy, comments: Sequence[Comment]) -> dict[Comment, Array]:
        """Return the stored features of each comment whose first decision will be its answer."""
        named = [c for c in comments if c.origin == "decide" and c.external_id and not c.shared]
        named = [c for c in named if not c.title]  # Its stored features may be the title's.
        if not named or linear_head(policy.prior()) is None:
            return {}
        with self._database.read() as connection:
            traces = recording.stored_traces(connection, named, policy.fingerprint)
        return {c: x[np.newaxis] for c, x in zip(named, traces, strict=True) if x is not None}


def _size(context: Array) -> int:
    return ENTRY_BYTES + context.nbytes
