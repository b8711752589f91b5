"""The root of every error that a user can cause."""


class GridError(Exception):
    """Bad input, bad configuration or a failed dependency. The message says what to do."""
