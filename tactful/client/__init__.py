"""A client for sites. It needs only httpx.

with Client("http://127.0.0.1:8000", when_down="publish") as tactful:
    decision = tactful.decide("Thanks, that fixed it!", id=8812)
"""

from tactful.client.calls import Comment, Decision, Refused, Reversal, Unreachable
from tactful.client.clients import AsyncClient, Client

__all__ = ["AsyncClient", "Client", "Comment", "Decision", "Refused", "Reversal", "Unreachable"]
