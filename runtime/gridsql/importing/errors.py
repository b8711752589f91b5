"""How importing fails."""

from gridsql.errors import GridError


class ImportFailed(GridError):
    """A source cannot be read. Each line of the message is one problem."""


class Unreadable(Exception):
    """One statement cannot be read. The reader adds its file and line, and goes on to the next."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset
