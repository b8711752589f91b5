import hashlib
import json
import pickle
import subprocess
import sys

import pytest

from gridsql import GridError, Vocabulary
from tests.vocabularies import REAL, SMOLLM2, encoder, vocabulary

TEXT = "SELECT  \"naïve\", '日本語 🙂'\n\tFROM t1 WHERE n >= 12345;"
SENTENCEPIECE = {
    "type": "Sequence",
    "decoders": [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ],
}


def model_folder(path, decoder=SENTENCEPIECE, model=None, encoding="utf-8", **files):
    pieces = ["<unk>", "</s>", "<0xE6>", "▁SELECT", "é▁", "<|end|>"]
    files["tokenizer"] = {
        "model": model or {"vocab": {piece: id for id, piece in enumerate(pieces)}, "unk_token": "<unk>"},
        "decoder": decoder,
        "added_tokens": [
            {"id": 1, "content": "</s>", "special": True},
            {"id": 7, "content": "<pad>", "special": True},
            {"id": 8, "content": "▁▁", "special": False},
        ],
    }
    files.setdefault("tokenizer_config", {"eos_token": {"content": "</s>"}})
    for name, content in files.items():
        (path / f"{name}.json").write_text(json.dumps(content, ensure_ascii=False), encoding)
    return path


def tokens(vocab):
    return [vocab.token(id) for id in range(len(vocab))]


@pytest.mark.parametrize("name", REAL)
def test_the_tokenizers_own_ids_decode_to_the_text(name):
    vocab, ids = vocabulary(name), encoder(name)(TEXT)
    assert vocab.decode([*ids, *vocab.eos]) == TEXT.encode()
    fewest = vocab.encode(TEXT.encode())
    assert vocab.decode(fewest) == TEXT.encode()
    assert len(fewest) <= len(ids)


def test_encode_finds_fewer_tokens_than_longest_first():
    vocab = Vocabulary([b"a", b"ab", b"bcd", b"c", b"d", b""], [5])
    assert vocab.encode(b"abcd") == [0, 2]
    with pytest.raises(GridError, match="cannot spell"):
        vocab.encode(b"ax")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_sentencepiece_marks_and_byte_tokens_become_bytes(tmp_path, encoding):
    vocab = Vocabulary.from_pretrained(model_folder(tmp_path, encoding=encoding))
    assert tokens(vocab) == [b"", b"", b"\xe6", b" SELECT", "é ".encode(), b"<|end|>", b"", b"", b"  "]


def test_a_unigram_model_is_read_by_rank(tmp_path):
    model = {"vocab": [["?", 0], ["</s>", 0], ["▁a", -1], ["<0x41>", -2]], "unk_id": 0}
    vocab = Vocabulary.from_pretrained(
        model_folder(tmp_path, {"type": "Metaspace", "replacement": "▁"}, model)
    )
    assert tokens(vocab)[:4] == [b"", b"", b" a", b"<0x41>"]


@pytest.mark.parametrize(
    ("files", "eos"),
    [
        ({}, [1]),
        ({"generation_config": {"eos_token_id": [7, 5]}}, [1, 5, 7]),
        ({"config": {"text_config": {"eos_token_id": 5}}}, [1, 5]),
        ({"tokenizer_config": {}, "generation_config": {"eos_token_id": 0}}, [0]),
    ],
)
def test_every_token_that_stops_the_model_is_an_eos_and_writes_nothing(tmp_path, files, eos):
    vocab = Vocabulary.from_pretrained(model_folder(tmp_path, **files))
    assert (vocab.eos, vocab.decode(eos)) == (eos, b"")


def test_a_tokenizer_that_cannot_be_masked_is_refused_by_cause(tmp_path):
    with pytest.raises(GridError, match=r"no tokenizer\.json"):
        Vocabulary.from_pretrained(tmp_path)
    with pytest.raises(GridError, match="WordPiece"):
        Vocabulary.from_pretrained(model_folder(tmp_path, {"type": "WordPiece"}))
    with pytest.raises(GridError, match="EOS"):
        Vocabulary.from_pretrained(model_folder(tmp_path, tokenizer_config={}))
    (tmp_path / "tokenizer.json").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(GridError, match="cannot read"):
        Vocabulary.from_pretrained(tmp_path)
    with pytest.raises(GridError, match="is not a folder"):
        Vocabulary.from_pretrained(tmp_path / "missing")


def test_a_hub_model_loads_without_torch_or_transformers():
    code = (
        "import sys; sys.modules.update(torch=None, transformers=None, tokenizers=None); import gridsql;"
        f"print(gridsql.Vocabulary.from_pretrained({SMOLLM2!r}).digest)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip()
        == vocabulary("smollm2").digest
    )


def test_a_stored_vocabulary_comes_back_equal_and_a_damaged_one_is_refused():
    vocab = vocabulary("synthetic")
    stored = vocab.to_bytes()
    assert vocab.digest == hashlib.blake2b(stored, digest_size=32).hexdigest()
    for copy in (Vocabulary.from_bytes(stored), pickle.loads(pickle.dumps(vocab))):
        assert (type(copy), tokens(copy), copy.eos) == (Vocabulary, tokens(vocab), vocab.eos)
    for damaged in (b"", stored[:-1], stored + b"x", stored[:30], stored.replace(b" 1\n", b" 2\n", 1)):
        with pytest.raises(GridError, match="not a stored vocabulary"):
            Vocabulary.from_bytes(damaged)


def test_the_digest_tells_where_tokens_part_and_which_end():
    variants = [([b"ab", b"c"], [2]), ([b"a", b"bc"], [2]), ([b"ab", b"c"], [3])]
    assert len({Vocabulary([*texts, b"", b""], eos).digest for texts, eos in variants}) == 3


@pytest.mark.parametrize(
    ("texts", "eos", "cause"),
    [
        (["a"], [0], "list of bytes"),
        ([b"a"], [1], "outside the vocabulary"),
        ([b"a"], [-1], "token ids"),
        ([b"a"], [], "at least one EOS"),
        ([b"a" * 2000, b""], [1], "limit"),
    ],
)
def test_bad_arguments_name_their_cause(texts, eos, cause):
    with pytest.raises(GridError, match=cause):
        Vocabulary(texts, eos)
