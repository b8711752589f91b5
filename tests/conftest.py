"""Fixtures and options that several test folders share."""

import contextlib

import pytest


@pytest.fixture(scope="session")
def engines():
    """Makes real databases; see `tests/databases.py`."""
    from tests.databases import Engines

    with contextlib.closing(Engines()) as started:
        yield started
