"""The page's sessions: signed cookies, and a record of those that were signed out."""

import hmac
import logging
import os
import secrets

from statemachine.integrations.openclaw.device import state_folder


class SignIns:
    """A cookie is signed with the token, so it works on every worker and after a restart."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._folder = state_folder() / "signed-out"
        self._ended: set[str] = set()
        # Browsers send a cookie to every port of a host, so each token has a name of its own.
        self.cookie_name = f"statemachine_{self._signature('name')[:8]}"

    def begin(self) -> str:
        nonce = secrets.token_hex(16)
        return f"{nonce}.{self._signature(f'session {nonce}')}"

    def is_open(self, cookie: str) -> bool:
        nonce, _, signature = cookie.partition(".")
        if not hmac.compare_digest(
            signature.encode(), self._signature(f"session {nonce}").encode()
        ):
            return False
        # Unlike Path.exists, this takes a home folder that cannot be read as holding nothing.
        return nonce not in self._ended and not os.path.exists(self._folder / nonce)  # noqa: PTH110

    def end(self, cookie: str) -> None:
        if not self.is_open(cookie):
            return
        nonce = cookie.partition(".")[0]
        self._ended.add(nonce)
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
            (self._folder / nonce).touch()
        except OSError as error:
            message = "A sign-out holds only until this process stops, since it was not saved: %s"
            logging.getLogger("statemachine").warning(message, error)

    def _signature(self, text: str) -> str:
        return hmac.new(self._secret, text.encode(), "sha256").hexdigest()
