"""Which reconciler each change wakes, and which queue runs which reconciler.

schema, ConfigMap -> schemas -> builds -> assignments -> policies
server, pod, report, namespace ---------> assignments -> servers
"""

from functools import partial

from gridsql.assignment import REPORTS
from gridsql.kube import CONFIG_MAP, Kind, Object
from gridsql_operator.anchors import reconcile_key, reconcile_reports
from gridsql_operator.assignments import reconcile_assignment
from gridsql_operator.builds import Builder
from gridsql_operator.collector import Collector
from gridsql_operator.context import Context
from gridsql_operator.kinds import (
    NAMESPACE,
    POD,
    POLICY,
    SCHEMA,
    SERVER,
    SERVER_LABEL,
    SIGNING_KEY,
    Key,
    labels_of,
    server_of,
)
from gridsql_operator.policies import reconcile_policy
from gridsql_operator.schemas import config_maps_of, put_catalog, reconcile_schema
from gridsql_operator.servers import reconcile_server
from gridsql_operator.workqueue import WorkQueue


def start(context: Context) -> None:
    """Reconcile everything in the cache, which must be full, and from then on whatever changes."""
    queues = context.queues
    context.cache.listener = partial(route, context)
    for kind in (SCHEMA, POLICY, SERVER, CONFIG_MAP):
        for body in context.cache.list(kind):
            route(context, kind, None, body)

    def artifact_changed(key: Key) -> None:
        queues.builds.add(key)
        # Directly too, since the namespace's turn at the workers may be a while in coming.
        if (policy := context.cache.get(POLICY, key)) and (server := server_of(policy)):
            queues.assignments.add(server)

    context.catalogs.start(partial(put_catalog, context.store), queues.schemas.add)
    context.artifacts.start(lambda _, data: context.store.put_artifact(data), artifact_changed)
    queues.schemas.start(partial(reconcile_schema, context))
    queues.builds.start(Builder(context))
    queues.assignments.start(partial(reconcile_assignment, context))
    queues.policies.start(partial(reconcile_policy, context))
    queues.servers.start(partial(reconcile_server, context))
    queues.keys.start(partial(reconcile_key, context))
    queues.reports.start(partial(reconcile_reports, context))
    collection = WorkQueue("collection")
    collection.add(Key("", "store"))
    collection.start(Collector(context))


def route(context: Context, kind: Kind, before: Object | None, after: Object | None) -> None:
    body = after or before
    assert body
    queues, key = context.queues, Key.of(body)
    if kind == SCHEMA:
        queues.schemas.add(key)
    elif kind == POLICY:
        _route_policy(context, before, after)
    elif kind == NAMESPACE:
        if not before or not after or labels_of(before) != labels_of(after):
            for server in context.cache.list(SERVER):
                queues.assignments.add(Key.of(server))
    elif kind == SERVER:
        queues.servers.add(key)
        if key.namespace in context.settings.server_namespaces and _intent(before) != _intent(after):
            queues.assignments.add(key)
            queues.keys.add(Key(key.namespace, SIGNING_KEY))
            queues.reports.add(Key(key.namespace, REPORTS))
    elif kind == CONFIG_MAP:
        for schema in context.cache.list(SCHEMA, key.namespace):
            if key in config_maps_of(schema):
                queues.schemas.add(Key.of(schema))
    if key.namespace in context.settings.server_namespaces and kind not in (SCHEMA, POLICY, SERVER):
        _route_owned(context, kind, before or body, body)


def _route_policy(context: Context, before: Object | None, after: Object | None) -> None:
    queues = context.queues
    for policy in filter(None, (before, after)):
        if _intent(before) != _intent(after):
            queues.builds.add(Key.of(policy))
            if server := server_of(policy):
                queues.assignments.add(server, 0.1)
        queues.policies.add(Key.of(policy), 1)


def _route_owned(context: Context, kind: Kind, before: Object, after: Object) -> None:
    queues, key = context.queues, Key.of(after)
    owners = {labels_of(body).get(SERVER_LABEL) for body in (before, after)}
    if kind == CONFIG_MAP and key.name == REPORTS:
        owners |= {server["metadata"]["name"] for server in context.cache.list(SERVER, key.namespace)}
    for owner in filter(None, owners):
        (queues.assignments if kind in (POD, CONFIG_MAP) else queues.servers).add(Key(key.namespace, owner))
    if kind == POD or (kind == CONFIG_MAP and key.name == REPORTS):
        queues.reports.add(Key(key.namespace, REPORTS))


def _intent(body: Object | None) -> object:
    """What tells a user's change from a write of the status."""
    fields = ("uid", "generation", "deletionTimestamp", "finalizers")
    return body and [body["metadata"].get(field) for field in fields]
