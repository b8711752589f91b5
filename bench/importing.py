"""Time and peak memory of the command line on large inputs: `python -m bench.importing`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.report import table

TABLES = 5_000
COLUMNS = 20
ROW_MEGABYTES = 200
TYPES = ("integer NOT NULL", "varchar(255) DEFAULT 'none'", "numeric(12,2)", "date", "text")
ROWS = {
    "postgres": ("COPY t0 FROM stdin;\n", "1\tit's a row\t12.50\t2024-01-01\t\\N\n", "\\.\n"),
    "mysql": ("INSERT INTO t0 VALUES ", "(1,'it\\'s a row',12.50,'2024-01-01',NULL),", "();\n"),
}
POLICY = """apiVersion: gridsql.dev/v1alpha1
kind: GridPolicy
metadata: {name: large}
spec: {schemaRef: {name: large}, roles: [{name: reader, tables: [{name: "*", select: ["*"]}]}]}
"""


def write_dump(path, dialect, megabytes):
    columns = ",\n".join(f"    column_{n} {TYPES[n % len(TYPES)]}" for n in range(COLUMNS))
    head, row, tail = ROWS[dialect]
    with path.open("w") as dump:
        for n in range(TABLES):
            dump.write(f"--\n-- Name: t{n}\n--\n\nCREATE TABLE t{n} (\n{columns}\n);\n\n")
            dump.write(f"ALTER TABLE t{n} ADD CONSTRAINT t{n}_pkey PRIMARY KEY (column_0);\n")
            dump.write(f"ALTER TABLE t{n} ADD FOREIGN KEY (column_5) REFERENCES t{n // 2} (column_0);\n")
            dump.write(f"CREATE INDEX i{n} ON t{n} (column_1);\n")
        if megabytes:
            dump.write(head)
            dump.writelines(row * (10**6 // len(row)) for _ in range(megabytes))
            dump.write(tail)


def measure(*arguments):
    """Seconds of wall clock and of CPU, and peak MiB, of one command."""
    started = time.perf_counter()
    command = [sys.executable, "-c", "from gridsql.cli import main; main()", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"gridsql {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    rows = []
    for arguments in (["--help"], ["import", "--help"]):
        runs = [measure(*arguments) for _ in range(11)]
        rows.append([f"`{' '.join(arguments)}`", *map(median, zip(*runs, strict=True))])
    with tempfile.TemporaryDirectory() as name:
        dump, schema, policy = (Path(name, file) for file in ("large.sql", "schema.yaml", "policy.yaml"))
        for dialect in ROWS:
            for megabytes in (0, ROW_MEGABYTES):
                write_dump(dump, dialect, megabytes)
                schema.unlink(missing_ok=True)
                label = f"`import`, {dialect}" + f", with {megabytes} MB of rows" * bool(megabytes)
                rows.append([label, *measure("import", dump, "--dialect", dialect, "-o", schema)])
        policy.write_text(POLICY)
        rows.append(["`validate` of the result", *measure("validate", schema, policy)])
    table(f"{TABLES:,} tables of {COLUMNS} columns", ["Command", "Seconds", "CPU seconds", "Peak MiB"], rows)


if __name__ == "__main__":
    main()
