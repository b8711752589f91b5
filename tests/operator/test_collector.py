import time
from types import SimpleNamespace

from gridsql.assignment import Assignment
from gridsql.store import digest, open_store
from gridsql_operator.cache import Cache
from gridsql_operator.collector import Collector
from gridsql_operator.fleet import Fleet
from gridsql_operator.kinds import NAMESPACE, POLICY, SCHEMA, Key
from gridsql_operator.schemas import put_catalog
from gridsql_operator.settings import Settings


def installation(store, uid, fleets):
    cache = Cache(())
    cache.put(NAMESPACE, {"metadata": {"name": "default", "uid": uid, "resourceVersion": "1"}})
    return SimpleNamespace(
        settings=Settings(store=store.url, retain_hours=0.05 / 3600),
        cluster=SimpleNamespace(leading=lambda: True),
        store=store,
        cache=cache,
        builds={},
        fleets=fleets,
    )


def test_only_what_has_long_been_unused_and_is_in_no_record_is_collected(tmp_path):
    store, key = open_store(tmp_path), Key("t", "a")
    names = {word: store.put_artifact(word.encode()) for word in ("status", "assigned", "recorded", "unused")}
    store.pin(names["recorded"])
    context = installation(store, "one", {key: Fleet(Assignment().revised({"t/a": names["assigned"]}))})
    for catalog in (b"current", b"old"):
        put_catalog(store, key, catalog)
    for kind, revision in ((POLICY, names["status"]), (SCHEMA, digest(b"current"))):
        metadata = key._asdict() | {"resourceVersion": "1"}
        context.cache.put(kind, {"metadata": metadata, "spec": {}, "status": {"revision": revision}})

    def stored():
        return {
            store.get(name)
            for prefix in ("artifacts/policies/", "catalogs/t/")
            for name in store.keys(prefix)
        }

    collect, everything = Collector(context), stored()
    time.sleep(0.06)
    collect(key)
    assert stored() == everything
    time.sleep(0.06)
    collect(key)
    assert everything - stored() == {b"unused", b"old"}


def test_nothing_is_collected_while_another_installation_uses_the_store(tmp_path):
    store, key = open_store(tmp_path), Key("", "store")
    ours, theirs = (Collector(installation(store, uid, {})) for uid in ("ours", "theirs"))

    def left():
        for _ in range(2):
            time.sleep(0.06)
            ours(key)
        return list(store.unpinned_artifacts())

    theirs(key)
    revision = store.put_artifact(b"in use over there")
    assert left() == [revision]
    store.delete("catalogs/_installations/theirs")
    assert left() == []
