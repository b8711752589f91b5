"""`select.bnf` and one schema's names, in the syntax of each engine that we measure against.

The grammar is kinder to them than ours is to us: it has no scopes, few functions, and by default only the
declared spelling of each name.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

IDENTIFIER = "[A-Za-z_][A-Za-z0-9_]*"
_SPACE = r"[ \n]+"
_WORDS = {
    "COMBINE": "union intersect except",
    "FUNCTION": "count sum avg min max",
    "KIND": "inner left right cross",
    "LOGIC": "and or",
    "WAY": "asc desc",
}
# Each terminal is a list of alternatives. Spaces part the pieces of one: classes, which a regular expression
# and GBNF write alike.
_SHAPES = {
    "ALIAS": ["[Tt] [0-9]+"],
    "COMPARE": ["[<>=]", "[<>!] [=]", "[<] [>]"],
    "NUMBER": ["[0-9]+", "[0-9]+ [.] [0-9]+"],
    "TEXT": [r"['] [^'\n]* [']", r'["] [^"\n]* ["]'],
}


def _read_rules():
    rules = defaultdict(list)
    for name, body in re.findall(r"(?m)^(\w+): (.*)$", Path(__file__).with_name("select.bnf").read_text()):
        rules[name].append(body)
    return {name: " | ".join(bodies) for name, bodies in rules.items()}


def _shapes(terminal):
    words = _WORDS.get(terminal, terminal).lower().split()
    return _SHAPES.get(terminal) or [" ".join(f"[{c}{c.upper()}]" for c in word) for word in words]


_RULES = _read_rules()
_TERMINALS = {
    terminal: " | ".join(_shapes(terminal))
    for terminal in re.findall(r"\b[A-Z]+\b", " ".join(_RULES.values()))
}
_PATTERNS = {terminal: shapes.replace(" ", "") for terminal, shapes in _TERMINALS.items()}


@dataclass(frozen=True)
class Grammar:
    rules: dict[str, str]
    names: dict[str, list[str]]
    """The words of TABLE_NAME and COLUMN_NAME."""

    @classmethod
    def select(cls, tables):
        columns = {column["name"] for table in tables for column in table["columns"]}
        names = {"TABLE_NAME": {table["name"] for table in tables}, "COLUMN_NAME": columns}
        plain = re.compile(IDENTIFIER).fullmatch
        return cls(_RULES, {hole: sorted(filter(plain, words)) for hole, words in names.items()})

    @classmethod
    def choice(cls, values):
        return cls({"start": "COLUMN_NAME"}, {"COLUMN_NAME": values})

    @property
    def is_select(self):
        return self.rules is _RULES

    def lark(self, *, literals=False, any_case=False, alias=None, space=_SPACE):
        """Names are one regular expression, or with `literals` a list of strings."""
        lines = [f"{name}: {body}" for name, body in self.rules.items()]
        for hole, words in self.names.items():
            pattern = f"/{'|'.join(words)}/{'i' * any_case}"
            lines.append(f"{hole}: {_literals(words) if literals else pattern}")
        if self.is_select:
            patterns = _PATTERNS | {"WS": space, "ALIAS": alias or _PATTERNS["ALIAS"]}
            lines += [*(f"{name}: /{pattern}/" for name, pattern in patterns.items()), "%ignore WS"]
        return "\n".join(lines) + "\n"

    def gbnf(self):
        """GBNF has no lexer, so white space is a rule before each terminal."""
        space = "space " if self.is_select else ""

        def terminal(match):
            return space + (match[0] if match[0][0] == '"' else f"t-{match[0].lower()}")

        rules = {name: re.sub(r'"[^"]+"|[A-Z_]+', terminal, body) for name, body in self.rules.items()}
        rules |= {f"t-{hole.lower()}": _literals(words) for hole, words in self.names.items()}
        if self.is_select:
            rules |= {f"t-{name.lower()}": body for name, body in _TERMINALS.items()} | {"space": r"[ \n]*"}
        return "".join(f"{name} ::= {body}\n" for name, body in {"root": "start", **rules}.items())

    def grid(self):
        """grid-guardrail takes the names apart from the grammar."""
        patterns = (_PATTERNS | {"WS": _SPACE} if self.is_select else {}) | dict.fromkeys(
            self.names, IDENTIFIER
        )
        lines = ["%start start", *["%ignore WS"] * self.is_select]
        lines += [f"{name}: /{pattern}/" for name, pattern in patterns.items()]
        return "\n".join(lines + [f"{name}: {body}" for name, body in self.rules.items()]) + "\n"


def _literals(words):
    return " | ".join(f'"{word}"' for word in words)
