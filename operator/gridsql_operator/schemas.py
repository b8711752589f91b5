"""Reads each GridSchema into a catalog, and falls back on the last good one when it cannot.

The status is written before policies see a new catalog. So the last good catalog that a restart finds
there is never older than one that has been served.
"""

import time
from dataclasses import replace

from gridsql.kube import CONFIG_MAP, Object
from gridsql.store import Conflict, Corrupt, Store, StoreError, digest, is_digest
from gridsql_operator.cache import Cache, content_digest, fingerprint
from gridsql_operator.compiler import MAX_CATALOG_BYTES, Summary, keep, read_schema
from gridsql_operator.context import COMPILER, Context, Reading
from gridsql_operator.kinds import POLICY, SCHEMA, Key, is_suspended, schema_of
from gridsql_operator.status import PROGRESSING, STORE_UNAVAILABLE, SUSPENDED, Outcome, SchemaStatus
from gridsql_operator.workers import JobError, LimitError

CATALOGS = "catalogs/"
RETRY_SECONDS = 120
# Most uploads end sooner, which saves a status that says `Storing`: a slow write where the schema is large.
_UPLOAD_PATIENCE = 0.2


def catalog_key(namespace: str, revision: str) -> str:
    """The namespace is in the key, so that no status can lead to another tenant's catalog."""
    return f"{CATALOGS}{namespace}/{revision}"


def put_catalog(store: Store, key: Key, data: bytes) -> None:
    name = catalog_key(key.namespace, digest(data))
    try:
        store.put(name, data)
    except Conflict:
        store.delete(name)
        store.put(name, data)


def config_maps_of(schema: Object) -> list[Key]:
    names = {ref["name"] for ref in schema["spec"].get("configMapRefs", [])}
    return [Key(schema["metadata"]["namespace"], name) for name in sorted(names)]


def is_current(cache: Cache, schema: Object, reading: Reading | None) -> bool:
    """Whether `reading` is of the schema and its ConfigMaps as they are now."""
    if reading is None or reading.uid != schema["metadata"]["uid"]:
        return False
    return is_suspended(schema) or reading.inputs == _inputs(cache, schema)


def _inputs(cache: Cache, schema: Object) -> str:
    parts = [schema, *(cache.get(CONFIG_MAP, key) for key in config_maps_of(schema))]
    return fingerprint(COMPILER, [part and part["digest"] for part in parts])


def reconcile_schema(context: Context, key: Key) -> float | None:
    schema, before = context.cache.get(SCHEMA, key), context.readings.get(key)
    wanted, after = key in context.wanted, None
    if schema is None:
        context.catalogs.discard(key)
        context.readings.pop(key, None)
    else:
        known = before if before and before.uid == schema["metadata"]["uid"] else _remembered(schema)
        after = _restored(context, key, _refreshed(context, schema, known, wanted), wanted)
        _report(context, schema, after)
        context.readings[key] = after
    if wanted:
        context.wanted.discard(key)
    context.tidy(SCHEMA, key, after.catalog.revision if after and after.catalog else None)
    if after != before or after is None or wanted:
        for policy in context.cache.list(POLICY, key.namespace):
            if schema_of(policy) == key:
                context.queues.builds.add(Key.of(policy))
    return after.retry_at - time.monotonic() if after and after.retry_at else None


def _remembered(schema: Object) -> Reading:
    status = schema.get("status", {})
    if not is_digest(status.get("revision", "")):
        return Reading(schema["metadata"]["uid"], None, None)
    catalog = Summary(status["revision"], *(status.get(name, 0) for name in ("size", "tables", "columns")))
    return Reading(schema["metadata"]["uid"], status.get("inputs"), catalog)


def _refreshed(context: Context, schema: Object, known: Reading, wanted: bool) -> Reading:
    if is_suspended(schema):
        return replace(known, retry_at=None)
    due = known.retry_at is not None and time.monotonic() >= known.retry_at
    if is_current(context.cache, schema, known) and not due and not (wanted and known.problem is None):
        return known
    key, retry_at = Key.of(schema), time.monotonic() + RETRY_SECONDS
    if problem := context.over_quota(SCHEMA, schema):
        return Reading(
            known.uid, _inputs(context.cache, schema), known.catalog, problem, time.monotonic() + 10
        )
    whole, config_maps, inputs = _fetch(context, schema)
    try:
        folder = context.folder(SCHEMA, key)
        catalog = context.compile(read_schema, whole, _texts(config_maps), folder)
    except JobError as error:
        return Reading(known.uid, inputs, known.catalog, Outcome("Stalled", "InvalidSchema", str(error)))
    except LimitError as error:
        problem = Outcome("Stalled", "LimitExceeded", f"The schema cannot be read: {error}.")
        return Reading(known.uid, inputs, known.catalog, problem, retry_at)
    if refusal := context.over_size(SCHEMA, key, catalog.size):
        return Reading(known.uid, inputs, known.catalog, refusal, retry_at)
    if catalog != known.catalog or known.inputs is None:
        context.catalogs.add(key, folder / catalog.revision).tried.wait(_UPLOAD_PATIENCE)
    return Reading(known.uid, inputs, catalog)


def _fetch(context: Context, schema: Object) -> tuple[Object, list[Object], str]:
    """The whole schema, its ConfigMaps up to the size limit, and the digest of all that."""
    kube = context.cluster.kube
    whole = kube.request("GET", SCHEMA.path(*Key.of(schema)))
    digests: list[str | None] = [content_digest(whole)]
    config_maps: list[Object] = []
    for key in config_maps_of(whole):
        found = context.cache.get(CONFIG_MAP, key)
        if found and _size(config_maps) <= MAX_CATALOG_BYTES:
            config_maps.append(kube.request("GET", CONFIG_MAP.path(*key)))
            found = {"digest": content_digest(config_maps[-1])}
        digests.append(found["digest"] if found else None)
    return whole, config_maps, fingerprint(COMPILER, digests)


def _size(config_maps: list[Object]) -> int:
    parts = (found.get(part, {}) for found in config_maps for part in ("data", "binaryData"))
    return sum(len(text) for part in parts for text in part.values())


def _texts(config_maps: list[Object]) -> dict[str, dict[str, str]]:
    if _size(config_maps) > MAX_CATALOG_BYTES:
        raise JobError(f"its ConfigMaps hold more than {MAX_CATALOG_BYTES >> 20} MiB; split the schema")
    for found in config_maps:
        for name in found.get("binaryData", ()):
            raise JobError(f'key "{name}" of ConfigMap "{found["metadata"]["name"]}" is not UTF-8 text')
    return {found["metadata"]["name"]: found.get("data", {}) for found in config_maps}


def _restored(context: Context, key: Key, reading: Reading, wanted: bool) -> Reading:
    """Fetch from the store a catalog that is wanted, and cannot be read from its schema again."""
    folder = context.folder(SCHEMA, key)
    if reading.catalog is None or not wanted or (folder / reading.catalog.revision).exists():
        return reading
    try:
        data = context.store.get(catalog_key(key.namespace, reading.catalog.revision))
        if digest(data) != reading.catalog.revision:
            raise Corrupt("the last good catalog is corrupt")
    except StoreError:
        return replace(reading, lost=True)
    keep(data, folder)
    return replace(reading, lost=False)


def _report(context: Context, schema: Object, reading: Reading) -> None:
    parcel, catalog = context.catalogs.pending(Key.of(schema)), reading.catalog
    if is_suspended(schema):
        outcome = SUSPENDED
    elif reading.problem:
        kept = " Policies keep the last good catalog." if catalog else ""
        outcome = reading.problem._replace(message=f"{reading.problem.message.rstrip('.')}.{kept}")
    elif parcel:
        outcome = STORE_UNAVAILABLE if parcel.failed else Outcome("Reconciling", PROGRESSING, "Storing.")
    else:
        assert catalog
        outcome = Outcome("Ready", "Stored", f"Catalog {catalog.revision[:12]} is stored.")
    details = SchemaStatus(
        inputs=None if parcel or reading.problem else reading.inputs, **(catalog._asdict() if catalog else {})
    )
    context.cluster.set_status(SCHEMA, schema, outcome, details)
