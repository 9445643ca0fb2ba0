"""Identify a caller by their key or session cookie. It holds the keys in memory."""

import asyncio
import hmac
import secrets
import threading
from collections.abc import Sequence
from dataclasses import replace

from pydantic import SecretStr
from starlette.requests import Request

from tactful.errors import Forbidden, Invalid, Unidentified
from tactful.store.db.database import Database
from tactful.store.queries import keys
from tactful.store.queries.keys import Key, Scope
from tactful.store.transactions import leases
from tactful.store.transactions.intake import ADMIN, Sender
from tactful_service.auth.callers import KEYLESS, LOCAL_ADMIN, WAY_BACK, Caller, not_local
from tactful_service.auth.rate_limits import Limits
from tactful_service.envelopes import CORAL, DISCOURSE, PERSPECTIVE

COOKIE, CSRF_HEADER = "tactful_session", "x-csrf-token"


def csrf_token(session: str) -> str:
    return keys.digest(f"csrf {session}")


class Keyring:
    def __init__(self, database: Database, admin_key: SecretStr | None) -> None:
        self._database = database
        self.limits = Limits()
        self.locked = False  # Once there has been a key, every caller needs one for good.
        self.local_token = secrets.token_hex(16)  # It stands for an admin's key until then.
        self.is_demo = False  # In the demo, every local caller is an admin.
        self._from_settings: list[Key] = []
        self._live: dict[str, Key] = {}  # It maps each digest to its key, unless that is revoked.
        self._refreshing = threading.Lock()
        if admin_key:
            digest = keys.digest(admin_key.get_secret_value())
            self._from_settings.append(Key(ADMIN, "TACTFUL_ADMIN_KEY", ["admin"], digest=digest))
            with database.write() as connection:
                keys.lock_for_good(connection)
        self.refresh()

    @property
    def locked_out(self) -> bool:
        """Return whether a key is required, but none is left that can create keys."""
        return self.locked and not any(key.manages_keys for key in self._live.values())

    def refresh(self) -> None:
        with self._refreshing, self._database.read() as connection:
            locked = self.locked or keys.ever_any(connection)
            every = [*self._from_settings, *keys.listed(connection)]
            self._live = {key.digest: key for key in every if not key.revoked_at}
            self.locked = locked

    async def identify(self, request: Request) -> Caller:
        scheme, _, sent = request.headers.get("authorization", "").partition(" ")
        if not self.locked:
            return self._local_caller(request, sent)
        if request.scope["path"].startswith((PERSPECTIVE, CORAL, DISCOURSE)):
            return self._caller_by_query(request, sent if scheme.lower() == "bearer" else "")
        if scheme.lower() == "bearer":
            if key := self._live.get(keys.digest(sent.strip())):
                return Caller(key)
        elif (token := request.cookies.get(COOKIE)) and (
            key := await asyncio.to_thread(self._key_of_session, token)
        ):
            proof = request.headers.get(CSRF_HEADER, "").encode()
            expected = csrf_token(token).encode()
            if request.method != "GET" and not hmac.compare_digest(proof, expected):
                raise Forbidden("the CSRF token is missing or wrong; load the page again")
            return Caller(key, token)
        cause = "the key is missing or wrong; send it as `Authorization: Bearer KEY`"
        raise Unidentified(f"{cause}. {WAY_BACK}" if self.locked_out else cause)

    def _local_caller(self, request: Request, bearer: str) -> Caller:
        if cause := not_local(request):
            raise Forbidden(
                f"without TACTFUL_ADMIN_KEY or another key, only direct local callers are "
                f"answered: {cause}"
            )
        has_token = hmac.compare_digest(keys.digest(bearer.strip()), keys.digest(self.local_token))
        return LOCAL_ADMIN if has_token or self.is_demo else KEYLESS

    def _caller_by_query(self, request: Request, bearer: str) -> Caller:
        """Identify a caller that may be unable to send a header of its own."""
        sent = request.query_params.get("key") or request.headers.get("x-goog-api-key") or bearer
        if not sent:
            raise Forbidden("The request has no API key: send it as ?key=KEY.")
        # A + that the caller did not escape in the query arrives as a space.
        if key := self._live.get(keys.digest(sent.strip().replace(" ", "+"))):
            return Caller(key)
        raise Unidentified("API key not valid.")

    def _key_of_session(self, token: str) -> Key | None:
        with self._database.read() as connection:
            found = keys.session(connection, token)
        return next((k for k in self._live.values() if found == (k.id, keys.seal(token, k))), None)

    def sign_in(self, caller: Caller) -> str:
        if caller.session:
            raise Forbidden("signing in takes the key itself")
        with self._database.write() as connection:
            return keys.open_session(connection, caller.key)

    def sign_out(self, caller: Caller) -> None:
        with self._database.write() as connection:
            keys.close_session(connection, caller.session or "")
            leases.release(connection, caller.person)

    def moderator(self, caller: Caller) -> Sender:
        """Return a caller as the sender of verdicts, with the communities where others moderate."""
        others = [
            k for k in self._live.values() if k.id != caller.key.id and Caller(k).may("moderate")
        ]
        colleagues = None
        if all(key.communities is not None for key in others):
            colleagues = {name for key in others for name in key.communities or ()}
        return replace(caller.sender(moderator=True), colleagues=colleagues)

    def is_last_admin(self, key: Key) -> bool:
        """Return whether no other key can create keys."""
        return [each.id for each in self._live.values() if each.manages_keys] == [key.id]

    def listed(self) -> list[Key]:
        with self._database.read() as connection:
            return keys.listed(connection)

    def names(self) -> dict[str, str]:
        return {key.id: key.name for key in [LOCAL_ADMIN.key, *self._from_settings, *self.listed()]}

    def names_within(self, community: str) -> dict[str, str]:
        """Return the names of the keys that an admin of this community may see, by id."""
        with self._database.read() as connection:
            known = keys.senders(connection, community)
        known |= {key.id for key in self.listed() if community in (key.communities or ())}
        return {id: name for id, name in self.names().items() if id in known}

    def create(
        self,
        name: str,
        scopes: Sequence[Scope],
        reach: Sequence[str] | None,
        per_minute: int | None,
    ) -> tuple[Key, str]:
        if not self.locked and ("admin" not in scopes or reach is not None):
            raise Invalid(
                "the first key must be an admin's, for all communities: "
                "from then on every caller needs a key"
            )
        with self._database.write() as connection:
            made = keys.create(connection, name, scopes, reach, per_minute)
        self.refresh()
        return made

    def revoke(self, id: str) -> None:
        with self._database.write() as connection:
            keys.revoke(connection, id)
        self.refresh()
