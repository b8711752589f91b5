"""Keeps outside the bucket what an auditor must trust: the public keys, and the head of each chain.

They go into ConfigMaps in the operator's namespace that no pod can write, and that have no owner, since
records outlive servers. Entries are only ever added or moved forward.
"""

import base64
import logging
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from gridsql.assignment import REPORTS, Report
from gridsql.audit import AuditError, SigningKey, Trust
from gridsql.kube import CONFIG_MAP
from gridsql.resources import GROUP
from gridsql_operator.context import Context
from gridsql_operator.kinds import AUDIT_LABEL, POD, SECRET, SERVER, SIGNING_KEY, Key, labels_of
from gridsql_operator.status import timestamp
from gridsql_operator.workload import KEY_FILE

_CREATED = f"{GROUP}/key-created"
_PAGE_ENTRIES = 600

logger = logging.getLogger(__name__)


def reconcile_key(context: Context, key: Key) -> float | None:
    """Keep a signing key in a namespace that has servers. Its public half is always published first."""
    if not context.cache.list(SERVER, key.namespace):
        return None
    lifetime = timedelta(days=context.settings.key_days)
    secret = context.cluster.kube.get(SECRET.path(key.namespace, SIGNING_KEY))
    if secret and KEY_FILE in secret.get("data", {}):
        _anchor(context, SigningKey(base64.b64decode(secret["data"][KEY_FILE])).public_entry())
        created = secret["metadata"].get("annotations", {}).get(_CREATED)
        if created is None or datetime.now(UTC) < datetime.fromisoformat(created) + lifetime:
            return context.settings.resync_seconds
    fresh = SigningKey()
    _anchor(context, fresh.public_entry())
    metadata = {"namespace": key.namespace, "name": SIGNING_KEY, "annotations": {_CREATED: timestamp()}}
    context.cluster.force(
        SECRET, SECRET.new(metadata, data={KEY_FILE: base64.b64encode(fresh.pem()).decode()})
    )
    logger.info("servers in %s now sign with key %s", key.namespace, fresh.id)
    return context.settings.resync_seconds


def reconcile_reports(context: Context, key: Key) -> None:
    """Anchor the heads in the pods' reports, and only then drop the reports of pods that are gone."""
    cluster, reports = context.cluster, context.cache.get(CONFIG_MAP, key)
    if reports is None:
        if context.cache.list(SERVER, key.namespace):
            cluster.save({"namespace": key.namespace, "name": REPORTS}, {}, None)
        return
    heads = Trust()
    for pod, text in reports["data"].items():
        for name, head in Report.read(text).heads.items():
            try:
                heads.add({name: head} if name.endswith(".head") else {})
            except AuditError as error:
                logger.warning("pod %s/%s reports a bad head: %r", key.namespace, pod, str(error))
    _anchor(context, heads.entries())
    alive = {
        pod: text
        for pod, text in reports["data"].items()
        if context.cache.get(POD, Key(key.namespace, pod)) or cluster.kube.get(POD.path(key.namespace, pod))
    }
    cluster.save({"namespace": key.namespace, "name": REPORTS}, alive, reports)


def _anchor(context: Context, entries: Mapping[str, str]) -> None:
    """Add to the last page, or to a new one when that is full. A verifier reads them all."""
    namespace = context.settings.namespace
    pages = [page for page in context.cache.list(CONFIG_MAP, namespace) if AUDIT_LABEL in labels_of(page)]
    news = {
        name: text for name, text in entries.items() if all(page["data"].get(name) != text for page in pages)
    }
    if not news:
        return
    named = {page["metadata"]["name"]: page for page in pages}
    number = 1
    while (page := named.get(f"gridsql-audit-{number}")) and len(page["data"]) >= _PAGE_ENTRIES:
        number += 1
    data = page["data"] if page else {}
    merged = Trust().add({name: data[name] for name in news if name in data}).add(news).entries()
    metadata = {"namespace": namespace, "name": f"gridsql-audit-{number}", "labels": {AUDIT_LABEL: "true"}}
    context.cluster.save(metadata, data | merged, page)
