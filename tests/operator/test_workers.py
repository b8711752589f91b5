import os
import time

import pytest

from gridsql_operator.workers import JobError, LimitError, Workers


@pytest.fixture(scope="module")
def workers():
    return Workers(seconds=2, megabytes=256)


def test_a_worker_is_kept_between_jobs(workers):
    assert workers.run(os.getpid) == workers.run(os.getpid) != os.getpid()


def test_a_job_that_raises_costs_no_worker(workers):
    worker = workers.run(os.getpid)
    with pytest.raises(JobError, match="invalid literal"):
        workers.run(int, "x")
    assert workers.run(os.getpid) == worker


@pytest.mark.parametrize(
    ("job", "argument", "limit"), [(time.sleep, 60, "2 s"), (bytearray, 1 << 30, "256 MB")]
)
def test_a_job_past_a_limit_fails_alone(workers, job, argument, limit):
    with pytest.raises(LimitError, match=limit):
        workers.run(job, argument)
    assert workers.run(int, "7") == 7
