import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError
from botocore.response import StreamingBody
from botocore.stub import Stubber

from gridsql.store import Conflict, Corrupt, NotFound, StoreError, digest, open_store


class EveryStore:
    def test_a_write_can_be_repeated_and_never_overwrites(self, store):
        store.put("audit/a", b"one")
        store.put("audit/a", b"one")
        with pytest.raises(Conflict):
            store.put("audit/a", b"two")
        assert store.get("audit/a") == b"one"

    def test_one_of_several_racing_writers_wins(self, store):
        with ThreadPoolExecutor(6) as pool:
            writes = [pool.submit(store.put, "audit/a", bytes([number])) for number in range(6)]
        assert [bytes([n]) for n, write in enumerate(writes) if not write.exception()] == [
            store.get("audit/a")
        ]

    def test_a_listing_holds_what_is_under_its_prefix(self, store):
        assert list(store.keys("audit/")) == []
        for key in ("audit/b/1", "audit/a/2", "audit/a/1", "audit/gone", "auditor/1"):
            store.put(key, b"x")
        store.delete("audit/gone")
        store.delete("audit/gone")
        assert list(store.keys("audit/")) == ["audit/a/1", "audit/a/2", "audit/b/1"]
        with pytest.raises(NotFound):
            store.get("audit/gone")

    def test_a_corrupt_artifact_is_refused_and_healed_by_the_next_write(self, store):
        store.put(f"artifacts/policies/{digest(b'policy')}", b"damage")
        with pytest.raises(Corrupt):
            store.get_artifact(digest(b"policy"))
        assert store.get_artifact(store.put_artifact(b"policy")) == b"policy"

    def test_a_pinned_artifact_is_not_offered_for_collection(self, store):
        named, unused = store.put_artifact(b"named"), store.put_artifact(b"unused")
        store.pin(named)
        assert list(store.unpinned_artifacts()) == [unused]
        store.delete_artifact(unused)
        assert store.unpinned_artifacts() == set()


class TestFolder(EveryStore):
    @pytest.fixture
    def store(self, folder):
        return folder

    def test_a_key_cannot_leave_the_folder(self, store):
        with pytest.raises(StoreError, match="not a valid key"):
            store.put("audit/../../escaped", b"x")
        with pytest.raises(StoreError, match="not a digest"):
            store.get_artifact("../../escaped")

    def test_a_file_in_the_place_of_the_folder_is_an_error(self, store):
        store.root.touch()
        with pytest.raises(StoreError, match="cannot write"):
            store.put_artifact(b"x")
        with pytest.raises(StoreError, match="cannot list"):
            list(store.keys("audit/"))


class TestS3(EveryStore):
    @pytest.fixture
    def store(self, s3_url):
        return open_store(s3_url, timeout=30)

    def test_a_missing_bucket_does_not_look_like_an_empty_one(self, s3_url):
        with pytest.raises(StoreError, match="NoSuchBucket"):
            list(open_store("s3://no-such-bucket").keys("audit/"))

    def test_object_lock_keeps_a_segment_from_being_destroyed(self, s3_server, s3_url):
        client = s3_server.client()
        client.create_bucket(Bucket="locked", ObjectLockEnabledForBucket=True)
        store = open_store("s3://locked?lock=compliance&days=1", timeout=30)

        def destroy(key):
            store.put(key, b"x")
            store.put(key, b"x")
            version = client.head_object(Bucket="locked", Key=key)["VersionId"]
            client.delete_object(Bucket="locked", Key=key, VersionId=version)

        destroy("artifacts/a")
        with pytest.raises(ClientError):
            destroy("audit/a")
        assert store.get("audit/a") == b"x"


@pytest.mark.parametrize(
    "url",
    [
        "",
        "gs://bucket",
        "s3://",
        "s3://b--usw2-az1--x-s3",
        "s3://key:hunter2@host/b",
        "s3://b?lock=compliance",
        "s3://b?lock=x&days=1",
    ],
)
def test_a_bad_url_is_refused_without_repeating_a_secret(url):
    with pytest.raises(StoreError) as caught:
        open_store(url)
    assert "hunter2" not in str(caught.value)


def test_a_racing_write_and_a_broken_body_are_tried_again(monkeypatch):
    """Amazon S3 answers so, and the servers that the tests run do not."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "unused")
    store = open_store("s3://bucket")
    with Stubber(store._client) as s3:
        s3.add_client_error("put_object", "ConditionalRequestConflict", http_status_code=409)
        s3.add_client_error("put_object", "PreconditionFailed", http_status_code=412)
        for sent in (b"wh", b"whole"):
            s3.add_response("get_object", {"Body": StreamingBody(io.BytesIO(sent), 5)})
        s3.add_client_error("put_object", "AccessDenied", http_status_code=403)
        store.put("audit/a", b"whole")
        with pytest.raises(StoreError, match="AccessDenied"):
            store.put("audit/b", b"")
        s3.assert_no_pending_responses()
