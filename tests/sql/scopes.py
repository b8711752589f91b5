"""Random queries in which tables, aliases, CTEs and columns all compete for the same few names.

Every cell of the data is different, so a name that binds elsewhere gives other rows. Most names are
drawn from those in reach, and the rest from anywhere, so that about half the queries are valid.
"""

TABLES = {"a": ["x", "y", "h"], "b": ["x", "z"], "c": ["y", "z", "h"]}
COLUMNS = ["x", "y", "z", "h", "u"]
RELATIONS = ["a", "b", "c", "s", "t"]


class Writer:
    def __init__(self, dialect, rng):
        self.dialect, self.rng = dialect, rng

    def chance(self, share):
        return self.rng.random() < share

    def statement(self):
        return self.query([], TABLES, 2, self.rng.randint(1, 2))[0]

    def query(self, outer, tables, depth, width):
        """The text, and the names of its columns. `outer` holds (relation, column) pairs."""
        text = ""
        if depth and self.chance(0.2):
            ctes = []
            for name in self.rng.sample(RELATIONS, self.rng.randint(1, 2)):
                later = {**tables, **({"s": ["x"]} if self.chance(0.1) else {})}
                body, columns = self.query(outer, later, depth - 1, self.rng.randint(1, 2))
                renamed, columns = self.column_list(columns, whole=True)
                ctes.append(f"{name}{renamed} AS ({body})")
                tables = {**tables, name: columns}
            text = f"WITH {', '.join(ctes)} "
        body, columns, reach = self.select(outer, tables, depth, width)
        if self.chance(0.1):
            body, reach = f"{body} UNION {self.select(outer, tables, 0, len(columns))[0]}", []
        if self.chance(0.25):
            key = self.name([*reach, *((None, name) for name in columns)] * 2 + outer)
            body += f" ORDER BY {key}{self.rng.choice(['', '', ' + 0'])} DESC"
        return text + body, columns

    def select(self, outer, tables, depth, width):
        source, own = self.source(outer, tables, depth) if self.chance(0.92) else ("", [])
        reach, items, columns = own * 3 + outer, [], []
        if own and width > 1 and self.chance(0.3):
            relation = self.rng.choice([None, self.rng.choice(own)[0]])
            if self.dialect == "sqlite" and "RIGHT" in source:
                relation = None  # There `t.*` shows merged columns. We keep to the standard.
            items.append(f"{relation}.*" if relation else "*")
            columns += [name for owner, name in own if relation in (None, owner)]
        while len(columns) < width:
            earlier = [(None, name) for name in columns if self.chance(0.3)]
            item = self.value(reach + earlier, tables, depth)
            alias = self.rng.choice(COLUMNS) if item[0] == "(" or self.chance(0.4) else None
            items.append(f"{item} AS {alias}" if alias else item)
            columns.append(alias or item.split(".")[-1])
        text, aliases = f"SELECT {', '.join(items)}{source}", [(None, name) for name in columns]
        if self.chance(0.3):
            text += f" WHERE {self.condition(reach + aliases[:1], tables, depth)}"
        if source and self.chance(0.15):
            keys = [self.rng.choice([name, str(at + 1)]) for at, name in enumerate(columns)]
            text += f" GROUP BY {', '.join(keys)}"
            if self.chance(0.5):
                text += f" HAVING {self.condition(aliases * 4 + reach, tables, depth)}"
        return text, columns, own

    def source(self, outer, tables, depth):
        text, own = self.relation(outer, [], tables, depth)
        while self.chance(0.35):
            right, more = self.relation(outer, own, tables, depth)
            join = self.rng.choice(["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN"])
            shared = sorted({name for _, name in own} & {name for _, name in more})
            text += self.rng.choice(
                [
                    f", {right}",
                    f" {join} {right} ON {self.condition((own + more) * 2 + outer, tables, 0)}",
                    f" {join} {right} USING ({self.rng.choice(shared or COLUMNS)})",
                    f" NATURAL {join} {right}",
                ]
            )
            own = own + more
        return f" FROM {text}", own

    def relation(self, outer, siblings, tables, depth):
        taken = {relation for relation, _ in siblings}
        alias = self.rng.choice([name for name in RELATIONS if name not in taken] or RELATIONS)
        if depth and self.chance(0.25):
            body, columns = self.query(outer + siblings, tables, depth - 1, self.rng.randint(1, 2))
            text = f"{'LATERAL ' * (self.dialect != 'sqlite' and self.chance(0.3))}({body})"
        else:
            text = self.rng.choice(list(tables))
            columns = tables[text]
            if text not in taken and self.chance(0.5):
                return text, [(text, name) for name in columns]
        renamed = ""
        if self.dialect in ("postgres", "duckdb"):
            renamed, columns = self.column_list(columns, whole=False)
        return f"{text} AS {alias}{renamed}", [(alias, name) for name in columns]

    def column_list(self, columns, whole):
        if not self.chance(0.15) or len(columns) > len(COLUMNS):
            return "", columns
        names = self.rng.sample(COLUMNS, len(columns) if whole else self.rng.randint(1, len(columns)))
        return f"({', '.join(names)})", names + columns[len(names) :]

    def value(self, reach, tables, depth):
        if depth and self.chance(0.25):
            return f"({self.query(reach, tables, depth - 1, 1)[0]} LIMIT 1)"
        return self.name(reach) if reach else "(7)"

    def condition(self, reach, tables, depth):
        return f"{self.value(reach, tables, depth)} {self.rng.choice(['<', '>'])} {self.rng.randint(0, 9)}"

    def name(self, reach):
        relation, name = self.rng.choice(reach or [(None, "x")])
        if self.chance(0.04):
            relation, name = self.rng.choice(RELATIONS), self.rng.choice(COLUMNS)
        return f"{relation}.{name}" if relation and self.chance(0.55) else name
