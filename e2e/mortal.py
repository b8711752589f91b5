"""`gridsql operator`, which a test can have killed straight after its Nth write to the cluster or the store.

The test writes N into the file `fuse` in the operator's temporary folder.
"""

import functools
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gridsql.cli import app
from gridsql.store import Store
from gridsql_operator.cluster import Cluster

FUSE = Path(tempfile.gettempdir()) / "fuse"

_one_at_a_time = threading.Lock()


def fused(write: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(write)
    def counted(*arguments: Any, **options: Any) -> Any:
        if not FUSE.exists():
            return write(*arguments, **options)
        with _one_at_a_time:
            result = write(*arguments, **options)
            if FUSE.exists() and (left := int(FUSE.read_text()) - 1):
                FUSE.write_text(str(left))
            elif FUSE.exists():
                FUSE.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

    return counted


if __name__ == "__main__":
    Cluster.write = fused(Cluster.write)  # type: ignore[method-assign]
    Store.put = fused(Store.put)  # type: ignore[method-assign]
    app(["operator"])
