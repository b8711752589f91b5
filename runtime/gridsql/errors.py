"""The root of every error that a user can cause."""


class GridError(Exception):
    """Bad input, bad configuration or a failed dependency. The message says what to do."""


class ConstraintError(GridError, ValueError):
    """The kernel cannot use what it was given: a vocabulary, a grammar, a budget or a row."""


class KernelError(GridError):
    """A bug in the kernel. Only the call that met it fails."""
