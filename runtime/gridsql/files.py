"""File operations that survive a crash or a power cut, at the price of a sync each."""

import os
import secrets
import shutil
from pathlib import Path


def write_file(path: Path, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace_file(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, and a failure leaves the old. The permissions stay."""
    make_folder(path.parent)
    staged = path.with_name(f".{secrets.token_hex(8)}")
    try:
        write_file(staged, data)
        if path.exists():
            shutil.copymode(path, staged)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
    sync_folder(path.parent)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
