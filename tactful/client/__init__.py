"""The client that a site uses to call Tactful. It needs only httpx.

In the examples, `url` is the address of a running service, such as "http://127.0.0.1:8000".

>>> from tactful.client import Client
>>> with Client(url, when_down="withhold", deadline=30) as tactful:
...     decision = tactful.decide("Thanks, that fixed it!", id=8812)
>>> decision.action
'publish'
"""

from tactful.client.calls import Refused, Unreachable
from tactful.client.clients import AsyncClient, Client
from tactful.client.records import Comment, Decision, OwnId, Preview, Reversal, Statement

__all__ = [
    "AsyncClient",
    "Client",
    "Comment",
    "Decision",
    "OwnId",
    "Preview",
    "Refused",
    "Reversal",
    "Statement",
    "Unreachable",
]
