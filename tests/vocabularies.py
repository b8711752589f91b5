"""The vocabularies that tests and benchmarks share, each loaded once per process.

SmolLM2's comes from the model hub. Qwen's and Llama 3's ship in their makers' packages, which are
fetched on first use into the user's cache and never imported.
"""

import base64
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gridsql import Vocabulary

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL = ("qwen", "llama3", "smollm2")


@dataclass(frozen=True)
class _Packaged:
    requirement: str
    file: str
    digits: str  # how many digits its splitter keeps together
    specials: int
    eos: tuple[int, ...]


_PACKAGED = {
    "qwen": _Packaged("qwen-agent==0.0.31", "qwen_agent/utils/qwen.tiktoken", "", 22, (151643, 151645)),
    "llama3": _Packaged(
        "llama-models==0.3.0", "llama_models/llama3/tokenizer.model", "{1,3}", 256, (128001, 128008, 128009)
    ),
}


@functools.cache
def vocabulary(name: str) -> Vocabulary:
    """`synthetic`, `smollm2`, `qwen` or `llama3`."""
    if name == "synthetic":
        return _synthetic()
    if name == "smollm2":
        return Vocabulary.from_pretrained(SMOLLM2)
    packaged = _PACKAGED[name]
    return Vocabulary([*_ranks(name), *[b""] * packaged.specials], packaged.eos)


@functools.cache
def encoder(name: str) -> Callable[[str], list[int]]:
    """Splits text as the model's own tokenizer does."""
    if name == "synthetic":
        return lambda text: vocabulary(name).encode(text.encode())
    if name == "smollm2":
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(hf_hub_download(SMOLLM2, "tokenizer.json"))
        return lambda text: tokenizer.encode(text, add_special_tokens=False).ids
    import tiktoken

    splitter = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
        + _PACKAGED[name].digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    ranks = {token: rank for rank, token in enumerate(_ranks(name))}
    return tiktoken.Encoding(name, pat_str=splitter, mergeable_ranks=ranks, special_tokens={}).encode_ordinary


def _ranks(name: str) -> list[bytes]:
    packaged = _PACKAGED[name]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gridsql" / "vocabularies"
    path = cache / f"{name}.tiktoken"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        uv = shutil.which("uv")
        pip = [uv, "pip", "install", "-p", sys.executable] if uv else [sys.executable, "-m", "pip", "install"]
        with tempfile.TemporaryDirectory(dir=cache) as target:
            subprocess.run([*pip, "-q", "--no-deps", "--target", target, packaged.requirement], check=True)
            Path(target, packaged.file).replace(path)
    return [base64.b64decode(line.split()[0]) for line in path.read_bytes().splitlines()]


def _synthetic() -> Vocabulary:
    """Under a thousand tokens, with the traps of real ones: equal bytes, split characters, tokens
    that cross lexemes, special tokens, two EOS ids, and a size that is no multiple of 32."""
    words = re.findall(
        r"\w+",
        """SELECT FROM WHERE JOIN ON AS AND OR NOT IN GROUP ORDER BY HAVING LIMIT UNION DISTINCT INSERT INTO
        VALUES UPDATE SET DELETE WITH NULL select from where count max id name status orders T1 T2 t1 true
        false null SEL ECT ord ers na me at us 10 12 00""",
    )
    joined = [lead + word for word in words for lead in ("", " ", ".", "(", ",", "_", '"', "'")]
    marks = "),|);|))|(*)|(*|.*| *| (| '| \"|',|')|';|''|\",|\":|\":\"|\"}|{\"|},|[]|],|<=|>=|<>|!=| =|='|--"
    spaces = ["  ", "    ", "\n\n", ",\n", ";\n", ", ", " \n"]
    texts = [*joined, *marks.split("|"), *spaces, "SELECTname", "é", "日本", "a", " FROM"]
    split = [b"\xe6\x97", b"\xa5\xe6", b"\xa9'", b"'\xc3"]
    tokens = [*(bytes([byte]) for byte in range(256)), b"", *(text.encode() for text in texts), *split]
    return Vocabulary([*tokens, b"", b"", b""], [len(tokens), len(tokens) + 2])
