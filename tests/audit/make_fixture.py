"""Write a small store for later releases to read: `python -m tests.audit.make_fixture FOLDER`.

Run it once for each new format version. A fixture that has been released is never made again.
"""

import random
import sys
from pathlib import Path
from unittest import mock

from gridsql.audit import Record
from gridsql.store import open_store
from tests.audit.answers import Server, shop
from tests.audit.helpers import write
from tests.vocabularies import vocabulary


def main(folder):
    folder.mkdir(parents=True)
    store = open_store(folder)
    server = Server(store, shop(), vocabulary("synthetic"))
    repair = server.spell("SELECT status FROM orders")
    repair.repair = True
    records = [
        server.answer(server.wander(random.Random(1)), repair),
        server.check("SELECT name FROM items"),
        server.check("SELECT card FROM orders"),
        Record(route="/v1/sql", outcome="denied", reason="unauthenticated: the bearer token is not valid"),
    ]
    with mock.patch("socket.gethostname", return_value="fixture"):
        write(store, records)
    for empty in (".staging", "spool"):
        (folder / empty).rmdir()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
