"""A local cluster beside an embedded server: warm queries, and ten times the load."""

import asyncio
import itertools
import statistics
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc

import aspectkg
from aspectkg.jobs import Report, Table
from aspectkg.v1 import graph_pb2
from aspectkg_cli.following import print_report
from benchmarks.data import wikipedia
from demo.servers import Postgres, Redis, Seaweed
from tests.cluster.support import running
from tests.support import serving

SECONDS = 15
# No text comes twice, so that no cache can answer.
TEXTS = (f"a photograph of {n} things" for n in itertools.count())


def build_and_ask(name, url, key=None):
    with aspectkg.open_graph(url, api_key=key) as graph:
        graph.build(wikipedia("with-images"), offline=True)
        row = {"through": name}
        asks = {
            "aspects": lambda: graph.aspects("Sony"),
            "images": lambda: graph.images("Sony", "History"),
            "search": lambda: graph.search(next(TEXTS)),
            "link": lambda: graph.link("Sony", next(TEXTS), best_guess=True),
        }
        for label, ask in asks.items():
            times = []
            for _ in range(31):
                began = time.perf_counter()
                ask()
                times.append(time.perf_counter() - began)
            row[f"{label} ms"] = 1000 * statistics.median(times[1:])
        return row


def over_http(cluster):
    """A bare client, since the load is made on the cores that serve it."""
    host, port = cluster.url.removeprefix("http://").split(":")
    idle = []

    async def search():
        reader, writer = idle.pop() if idle else await asyncio.open_connection(host, port)
        path = f"/v1/search?text={next(TEXTS).replace(' ', '+')}"
        headers = f"Host: {host}\r\nAuthorization: Bearer {cluster.key}"
        writer.write(f"GET {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
        except (asyncio.IncompleteReadError, ConnectionError):  # It had been idle for too long.
            return await search()
        await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        idle.append((reader, writer))
        return {b"200": "ok", b"429": "refused"}.get(head.split()[1], "failed")

    return search


def over_grpc(cluster):
    call = grpc.aio.insecure_channel(cluster.grpc_address).unary_unary(
        "/aspectkg.v1.GraphService/Search"
    )

    async def search():
        request = graph_pb2.SearchRequest(text=next(TEXTS)).SerializeToString()
        try:
            await call(request, metadata=[("authorization", f"Bearer {cluster.key}")])
        except grpc.RpcError as error:
            return "refused" if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED else "failed"
        return "ok"

    return search


async def timed(search):
    began = time.perf_counter()
    return await search(), time.perf_counter() - began


async def sustained(search):
    """Eight callers that each wait for their answer."""
    end = time.perf_counter() + SECONDS / 2

    async def caller():
        results = []
        while time.perf_counter() < end:
            results.append(await timed(search))
        return results

    return sum(await asyncio.gather(*(caller() for _ in range(8))), [])  # noqa: RUF017


async def flood(search, rate):
    """Requests at a fixed rate, whether or not they are answered."""
    began, calls = time.perf_counter(), []
    for n in range(int(rate * SECONDS)):
        await asyncio.sleep(began + n / rate - time.perf_counter())
        calls.append(asyncio.create_task(timed(search)))
    return await asyncio.gather(*calls)


def megabytes(cluster):
    statuses = {r: Path(f"/proc/{p.pid}/status").read_text() for r, p in cluster.processes.items()}
    return {r: int(text.partition("VmRSS:")[2].split()[0]) // 1024 for r, text in statuses.items()}


async def overload(cluster, client):
    search, rows = client(cluster), []

    async def phase(name, load):
        began = time.perf_counter()
        results = await load
        seconds, counts = time.perf_counter() - began, Counter(kind for kind, _ in results)
        row = {"phase": name, "sent/s": len(results) / seconds, "ok/s": counts["ok"] / seconds}
        row |= {"failed": counts["failed"], "MB": sum(megabytes(cluster).values())}
        for kind in ("ok", "refused"):
            times = sorted(1000 * took for outcome, took in results if outcome == kind) or [0]
            row[f"{kind} ms"] = f"{times[len(times) // 2]:.0f}, {times[len(times) * 99 // 100]:.0f}"
        rows.append(row)

    await phase("before", sustained(search))
    for name in ("10x", "10x again"):
        await phase(name, flood(search, 10 * rows[0]["ok/s"]))
    await phase("after", sustained(search))
    return Table(title=f"Text search {client.__name__} (median, 99th percentile)", rows=rows)


def main():
    with ExitStack() as stack:
        root = Path(stack.enter_context(TemporaryDirectory()))
        with serving(root / "graph") as server:
            rows = [build_and_ask("embedded server", server.url)]
        stores = [stack.enter_context(s(root / s.PROGRAM)) for s in (Redis, Postgres, Seaweed)]
        cluster = stack.enter_context(running(root / "cluster", *stores))
        rows.append(build_and_ask("cluster", cluster.url, cluster.key))
        tables = [Table(title="with-images, over HTTP", rows=rows)]
        tables += [asyncio.run(overload(cluster, client)) for client in (over_http, over_grpc)]
        tables.append(Table(title="Memory, MB", rows=[megabytes(cluster)]))
    print_report(Report(tables=tables, notes=[]))


if __name__ == "__main__":
    main()
