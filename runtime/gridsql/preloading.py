"""Keeps on disk what a dialect and a vocabulary share, so that only the first process builds it.

The file holds nothing of any schema. It is a cache: one that is damaged, or was written by another build
of the kernel, is built again, and a folder that cannot be written costs only that time.
"""

import contextlib
import hashlib
import inspect
import os
from functools import cache
from pathlib import Path

from gridsql._kernel import Catalog, Vocabulary
from gridsql.files import replace_file

MIN_TOKENS = 16_384
"""The tables of a smaller vocabulary are built about as quickly as they are read."""

_SEAL_BYTES = 32


def preload(catalog: Catalog, vocabulary: Vocabulary) -> None:
    if len(vocabulary) < MIN_TOKENS or catalog.is_preloaded(vocabulary):
        return
    path, stored = _folder() / f"{catalog.dialect}-{vocabulary.digest}", None
    with contextlib.suppress(OSError), path.open("rb") as file:
        seal, content = file.read(_SEAL_BYTES), file.read()
        stored = content if seal == _seal(path, content) else None
    if built := catalog.preload(vocabulary, stored):
        with contextlib.suppress(OSError):
            replace_file(path, _seal(path, built) + built)


def _folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "gridsql")
    return Path(os.environ.get("GRIDSQL_CACHE") or usual, "masks")


def _seal(path: Path, content: bytes) -> bytes:
    seal = hashlib.sha256(_build() + path.name.encode())
    seal.update(content)
    return seal.digest()


@cache
def _build() -> bytes:
    with open(inspect.getfile(Catalog), "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
