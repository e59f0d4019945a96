"""This machine's identity at a gateway: an Ed25519 key, and what it remembers of each gateway."""

import hashlib
import json
import os
import tempfile
from base64 import urlsafe_b64encode
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from statemachine.errors import InputError
from statemachine.integrations.fields import Json, parsed, text, texts


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "statemachine"


class Device:
    def __init__(self, folder: Path, gateway: str) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._key = _key_in(folder / "device.pem")
        self._file = folder / f"gateway-{hashlib.sha256(gateway.encode()).hexdigest()[:16]}.json"
        memory: Json = {}
        # The gateway gives all of this again, so a lost or damaged file costs little.
        with suppress(FileNotFoundError):
            memory = parsed(self._file.read_bytes())
        self.token, self.agents = text(memory.get("deviceToken"), 4096), texts(memory.get("agents"))

    def remember(self, token: str, agents: list[str]) -> None:
        if (token, agents) != (self.token, self.agents):
            self.token, self.agents = token, agents
            memory = json.dumps({"deviceToken": token, "agents": agents})
            _draft(self._file, memory.encode()).replace(self._file)

    def proof(self, params: Json, nonce: str, signed_at: int) -> Json:
        """The `device` field for these `connect` parameters."""
        public = self._key.public_key().public_bytes_raw()
        id_, client = hashlib.sha256(public).hexdigest(), params["client"]
        token = next(iter(params.get("auth", {}).values()), "")
        signed = (
            "v3", id_, client["id"], client["mode"], params["role"], ",".join(params["scopes"]),
            str(signed_at), token, nonce, client["platform"], "",
        )  # fmt: skip
        return {
            "id": id_,
            "publicKey": _base64(public),
            "signature": _base64(self._key.sign("|".join(signed).encode())),
            "signedAt": signed_at,
            "nonce": nonce,
        }


def _key_in(file: Path) -> Ed25519PrivateKey:
    if not file.exists():
        pem = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        draft = _draft(file, pem)
        # A link fails if another process got there first, and then both use that key.
        with suppress(FileExistsError):
            file.hardlink_to(draft)
        draft.unlink()
    with suppress(ValueError, TypeError):
        key = serialization.load_pem_private_key(file.read_bytes(), None)
        if isinstance(key, Ed25519PrivateKey):
            return key
    raise InputError(f"{file} is not an Ed25519 key; delete it to pair as a new device")


def _draft(beside: Path, content: bytes) -> Path:
    """A new file that only its owner can read."""
    with tempfile.NamedTemporaryFile(dir=beside.parent, delete=False) as file:
        file.write(content)
    return Path(file.name)


def _base64(raw: bytes) -> str:
    return urlsafe_b64encode(raw).rstrip(b"=").decode()
