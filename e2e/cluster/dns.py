"""Answers `SERVICE.NAMESPACE.svc` for the pods, where no image of a cluster DNS can be pulled."""

import contextlib
import socket
import socketserver
import struct
import threading
from collections.abc import Iterator

from gridsql.kube import Kube
from gridsql_operator.kinds import SERVICE

_HEADER = 12
_ADDRESS_QUERY = b"\0\1"


@contextlib.contextmanager
def cluster_dns(kube: Kube, host: str) -> Iterator[None]:
    def resolve(labels: list[str]) -> str | None:
        if labels[2:] not in (["svc"], ["svc", "cluster", "local"]):
            return None
        service = kube.get(SERVICE.path(labels[1], labels[0]))
        return service["spec"]["clusterIP"] if service else None

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            query, connection = self.request
            labels, at = [], _HEADER
            while length := query[at]:
                labels.append(query[at + 1 : at + 1 + length].decode())
                at += 1 + length
            address, records = resolve(labels), []
            if address and query[at + 1 : at + 3] == _ADDRESS_QUERY:
                records.append(
                    struct.pack("!HHHIH", 0xC000 | _HEADER, 1, 1, 5, 4) + socket.inet_aton(address)
                )
            header = struct.pack("!5H", 0x8180 if address else 0x8183, 1, len(records), 0, 0)
            connection.sendto(
                b"".join([query[:2], header, query[_HEADER : at + 5], *records]), self.client_address
            )

    with socketserver.ThreadingUDPServer((host, 53), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
