"""A node's /health and /metrics."""

import http.client
import ssl
from collections.abc import Mapping

from harness.cluster import Node, wait_for


def get(
    address: str, path: str, headers: Mapping[str, str] | None = None, tls: ssl.SSLContext | None = None
) -> tuple[int, str]:
    """Return the status and the body; the status is 0 if nothing listens."""
    connection = (
        http.client.HTTPSConnection(address, timeout=60, context=tls)
        if tls
        else http.client.HTTPConnection(address, timeout=60)
    )
    try:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionRefusedError:
        return 0, ""
    finally:
        connection.close()


def await_health(node: Node, status: int, reason: str = "") -> None:
    assert node.http
    address: str = node.http
    wait_for(lambda: (answer := get(address, "/health"))[0] == status and reason in answer[1], f"{node.name}: {reason}")


def samples(address: str) -> dict[str, float]:
    """By name and labels, as the page has them, but without the prefix."""
    status, page = get(address, "/metrics")
    assert status == 200, page
    lines = (line.rpartition(" ") for line in page.splitlines() if not line.startswith("#"))
    return {name.removeprefix("shoal_"): float(value) for name, _, value in lines}
