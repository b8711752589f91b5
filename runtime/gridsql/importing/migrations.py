"""The scripts of a migration tool, in the order in which it applies them.

A shell sorts `V10` before `V2` and lists the scripts that undo a step beside those that do it. Read so, a
folder gives a schema that never existed.
"""

import re
from pathlib import Path

_VERSION = re.compile(r"[UVv]?([0-9][0-9._-]*)")
_UNDO = re.compile(r"(?:.*\.)?down\.sql|U[0-9][0-9._]*__.*")


def scripts_in_order(sources: list[str]) -> list[str]:
    """A folder stands for the scripts under it. Files keep their order unless they are numbered siblings."""
    paths = [Path(source) for source in sources]
    steps = [path for path in paths if _version(path) and not path.is_dir()]
    if steps[1:] and steps == paths and len({_step(path).parent for path in steps}) == 1:
        return _applied(paths)
    return [
        script
        for source, path in zip(sources, paths, strict=True)
        for script in (_applied(sql_files(path)) if path.is_dir() else [source])
    ]


def sql_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() == ".sql")
    return [
        path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def _applied(paths: list[Path]) -> list[str]:
    """Scripts with no number, such as Flyway's repeatable ones, come last."""
    forward = (path for path in paths if not _UNDO.fullmatch(path.name))
    return list(map(str, sorted(forward, key=lambda path: (not _version(path), _version(path), path))))


def _step(path: Path) -> Path:
    """Prisma and Diesel number a folder for each step, and the others number the file."""
    return path.parent if path.name in ("migration.sql", "up.sql", "down.sql") else path


def _version(path: Path) -> list[int]:
    numbered = _VERSION.match(_step(path).name)
    return [int(part) for part in re.findall("[0-9]+", numbered[1])] if numbered else []
