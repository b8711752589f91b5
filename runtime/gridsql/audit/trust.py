"""What a verifier takes from outside the bucket: public keys, and the head of each chain.

Both are entries in one flat map of names to text, so that a ConfigMap's `data` and a folder of files
are the same thing. Keys expose edits. Heads expose what keys cannot: a missing tail or chain.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import yaml
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from gridsql.audit.record import AuditError
from gridsql.files import replace_file
from gridsql.store import FolderStore, Store, digest

CHAIN = r"[0-9A-Za-z][0-9A-Za-z_-]{0,127}"
_HEAD = re.compile(r"([0-9]{1,12}) ([0-9a-f]{64}) (\S+(?:Z|\+00:00))")


def _key_id(key: Ed25519PublicKey) -> str:
    return digest(key.public_bytes_raw())[:32]


class SigningKey:
    """An Ed25519 private key. It belongs in a Secret or in memory, never in the store."""

    def __init__(self, pem: bytes | None = None) -> None:
        """Read a PKCS #8 key, or make a new one."""
        try:
            key = (
                Ed25519PrivateKey.generate() if pem is None else serialization.load_pem_private_key(pem, None)
            )
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise AuditError(
                "the signing key is not an unencrypted Ed25519 key in PEM; "
                "`openssl genpkey -algorithm ed25519` makes one"
            )
        self._key = key
        self.id = _key_id(key.public_key())

    def pem(self) -> bytes:
        return self._key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )

    def public_entry(self) -> dict[str, str]:
        return Trust(keys={self.id: self._key.public_key()}).entries()

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)


class Head(NamedTuple):
    """The last segment known to be stored, and the time of its last record."""

    sequence: int
    digest: str
    time: datetime

    def __str__(self) -> str:
        return f"{self.sequence} {self.digest} {self.time.isoformat()}"


@dataclass
class Trust:
    keys: dict[str, Ed25519PublicKey] = field(default_factory=dict)
    heads: dict[str, Head] = field(default_factory=dict)

    @classmethod
    def load(cls, paths: Iterable[Path]) -> Self:
        """Read folders of entries, single entries, and ConfigMaps as `kubectl get -o yaml` prints them."""
        trust = cls()
        for path in paths:
            try:
                for entries in _read(path):
                    trust.add(entries)
            except (OSError, UnicodeDecodeError, yaml.YAMLError, AuditError) as error:
                raise AuditError(f"cannot read keys and heads from {path}: {error}") from error
        return trust

    def add(self, entries: Mapping[str, str]) -> Self:
        """Take in `NAME.pub` and `CHAIN.head` entries, and ignore others. A head only moves forward."""
        for name, text in entries.items():
            if name.endswith(".pub"):
                key = _public_key(name, text)
                self.keys[_key_id(key)] = key
            elif name.endswith(".head"):
                chain, head = name.removesuffix(".head"), _head(name, text)
                if chain not in self.heads or head.sequence > self.heads[chain].sequence:
                    self.heads[chain] = head
        return self

    def entries(self) -> dict[str, str]:
        form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        keys = {f"{name}.pub": key.public_bytes(*form).decode() for name, key in self.keys.items()}
        return keys | {f"{chain}.head": str(head) for chain, head in self.heads.items()}


def _public_key(name: str, text: str) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(text.encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise AuditError(f"{name} is not an Ed25519 public key in PEM")
    return key


def _head(name: str, text: str) -> Head:
    match = _HEAD.fullmatch(text.strip())
    try:
        if match and re.fullmatch(rf"{CHAIN}\.head", name):
            return Head(int(match[1]), match[2], datetime.fromisoformat(match[3]))
    except ValueError:
        pass
    raise AuditError(f"{name} is not a head: expected CHAIN.head holding a sequence, a digest and a UTC time")


def _read(path: Path) -> Iterator[Mapping[str, str]]:
    if path.is_dir():
        for file in path.iterdir():
            if file.suffix in (".pub", ".head"):
                yield from _read(file)
        return
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".head":
        yield {path.name: text}
    elif path.suffix == ".pub" or text.startswith("-----BEGIN"):
        yield {f"{path.stem}.pub": text}
    else:
        documents = yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        found = [item for document in documents for item in _config_maps(document)]
        if len({namespace for namespace, _ in found}) > 1:
            raise AuditError(
                "it has ConfigMaps of several namespaces, and any tenant can label one: "
                "list only the operator's namespace"
            )
        yield from (entries for _, entries in found)


def _config_maps(document: Any) -> Iterator[tuple[str, Mapping[str, str]]]:
    """The namespace and the data of each."""
    match document:
        case {"items": list(items)}:
            for item in items:
                yield from _config_maps(item)
        case {"kind": "ConfigMap", "metadata": dict(metadata), "data": dict(data)}:
            yield str(metadata.get("namespace")), {str(name): str(text) for name, text in data.items()}
        case {"kind": "ConfigMap", "metadata": _} | None:
            pass
        case _:
            raise AuditError("expected a folder, a public key in PEM, a ConfigMap or a List of ConfigMaps")


def publish(folder: Path, entries: Mapping[str, str]) -> None:
    """Write entries as files, each atomically and durably."""
    for name, text in entries.items():
        replace_file(folder / name, text.encode())


def state_folder(store: Store) -> Path:
    """Where a server that runs alone keeps `trust/` and `spool/`: never in a bucket."""
    if isinstance(store, FolderStore):
        return store.root
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    home = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    return home / "gridsql" / digest(f"{endpoint} {store.url}".encode())[:16]
