"""A process to kill: `python -m tests.audit.writer STORE SPOOL WAIT`.

Eight clients append without end. It prints "released ID" where a server would answer with the
statement, and "withheld ID" where it would answer 503.
"""

import asyncio
import os
import random
import sys
from pathlib import Path

from gridsql.audit import AuditError, open_log
from gridsql.store import open_store
from tests.audit.helpers import sample


async def client(log, rng):
    while True:
        record = sample(rng, steps=8)
        try:
            await log.append(record)
        except AuditError:
            os.write(1, f"withheld {record.id}\n".encode())
        else:
            os.write(1, f"released {record.id}\n".encode())
        await asyncio.sleep(rng.random() / 50)


async def main(url, spool, wait):
    log = open_log(open_store(url), spool=Path(spool), wait=wait)
    await asyncio.gather(*(client(log, random.Random(seed)) for seed in range(8)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
