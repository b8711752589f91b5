import os
from pathlib import Path

import numpy as np
import pytest

import gridsql
from gridsql import _kernel, preloading
from tests.vocabularies import vocabulary

SHOP = Path(__file__).parents[2] / "examples" / "shop"
STATEMENT = b"SELECT o.status, count(*) FROM orders o WHERE total > 5 AND status = 'paid' GROUP BY 1"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDSQL_CACHE", str(tmp_path))
    monkeypatch.setattr(preloading, "MIN_TOKENS", 0)
    return tmp_path / "masks"


def start():
    """As a new process would: the entries that it had to build, and the masks of a statement."""
    fresh = gridsql.Vocabulary.from_bytes(vocabulary("synthetic").to_bytes())
    role, before = gridsql.load(SHOP).role("support"), _kernel.cache_totals()[1]
    matcher, row = role.constraint(fresh).matcher(), np.zeros((2, fresh.words), np.int32)
    built = _kernel.cache_totals()[1] - before
    for token in fresh.encode(STATEMENT):
        matcher.fill(row[0])
        matcher.fill_slowly(row[1])
        assert np.array_equal(*row)
        assert matcher.accept(token)
    return built, matcher.trace().chain


def test_a_second_process_loads_what_the_first_built_and_has_the_same_masks(folder):
    built, chain = start()
    (file,) = folder.iterdir()
    written = file.stat().st_ino
    rebuilt, same = start()
    assert (same, file.stat().st_ino) == (chain, written)
    assert rebuilt < built
    assert b"orders" not in file.read_bytes()


@pytest.mark.parametrize("fault", ["cut", "flipped", "another build"])
def test_a_file_that_cannot_be_trusted_is_built_again(folder, monkeypatch, fault):
    _, chain = start()
    (file,) = folder.iterdir()
    content = file.read_bytes()
    if fault == "another build":
        monkeypatch.setattr(preloading, "_build", lambda: b"other")
    else:
        file.write_bytes(
            content[:-9] + (b"" if fault == "cut" else bytes(~byte & 1 for byte in content[-9:]))
        )
    written = file.stat().st_ino
    assert start()[1] == chain
    assert file.stat().st_ino != written


def test_a_folder_that_cannot_be_written_is_no_error(folder, monkeypatch):
    _, chain = start()
    monkeypatch.setenv("GRIDSQL_CACHE", os.devnull)
    assert start()[1] == chain
