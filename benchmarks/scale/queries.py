"""A server on a graph of the paper's size: search beside the peer, and the rest beside a tenth."""

import json
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import local
from urllib.parse import urlencode, urlsplit

import numpy as np
from skimage import data_dir

import aspectkg
from aspectkg.batching import IMAGES_PER_CALL
from aspectkg.names import image_id
from aspectkg.settings import DEFAULT_IMAGE_MODEL
from aspectkg.vectors import IMAGES, Space
from aspectkg_retrieval.edge import SPLIT_AT, EdgeVectorStore
from benchmarks.data import CACHE
from benchmarks.scale import peer, synthetic
from benchmarks.scale.rows import Row
from benchmarks.scale.synthetic import FULL, TENTH
from benchmarks.timing import seconds
from tests.support import serving

WARM_UP, ALONE, TOGETHER = 20, 150, 400
CALLERS = 8
ENTITIES = 60


class Http(local):
    """A bare client, since the load is made on the cores that serve it. One connection a thread."""

    def __init__(self, port):
        self._connection = HTTPConnection("127.0.0.1", port)

    def __call__(self, path, body=None):
        headers = {"Content-Type": "application/json"}
        self._connection.request(
            "POST" if body else "GET", path, body and json.dumps(body), headers
        )
        answer = (reply := self._connection.getresponse()).read()
        if reply.status != 200:
            raise SystemExit(f"{path} answered {reply.status}: {answer[:500]}")
        return json.loads(answer)


def milliseconds(call, *arguments):
    return 1000 * seconds(call, *arguments)


def load(search, texts, truth):
    """The median for one caller, the rate for several, and their recall."""
    alone = [milliseconds(search, text) for text in texts[:-TOGETHER]][WARM_UP:]
    with ThreadPoolExecutor(CALLERS) as callers:
        began = time.perf_counter()
        found = list(callers.map(search, texts[-TOGETHER:]))
        rate = TOGETHER / (time.perf_counter() - began)
    recall = statistics.mean(len(true & set(f)) / 10 for true, f in zip(truth, found, strict=True))
    return statistics.median(alone), rate, recall


def search_ours(port):
    http = Http(port)
    return lambda text: [
        image["id"]
        for image in http(f"/v1/search?{urlencode({'text': text, 'limit': 10})}")["images"]
    ]


def search_theirs(port):
    http, asked = Http(port), {"modality": "image", "num_images": 10, "indice_name": "images"}
    return lambda text: [hit["url"] for hit in http("/knn-service", asked | {"text": text})]


def asks(server, size):
    """For each of some entities that have been linked before: its `images`, and a new `link`."""
    http, chance = Http(urlsplit(server.url).port), random.Random(0)
    for number in chance.sample(range(size.entities), ENTITIES):
        entity = f"E{number}"
        aspect = chance.choice(http(f"/v1/aspects?entity={entity}")["aspects"])["path"][0]
        first, text = (synthetic.sentence(chance, aspect) for _ in range(2))
        http("/v1/link", {"entity": entity, "text": first})
        yield (
            (http, f"/v1/images?{urlencode({'entity': entity, 'aspect': aspect})}"),
            (http, "/v1/link", {"entity": entity, "text": text, "best_guess": True}),
        )


def beside_a_tenth(full):
    with serving(synthetic.made(TENTH) / "graph") as tenth:
        pairs = list(zip(asks(tenth, TENTH), asks(full, FULL), strict=True))
        times = [[[milliseconds(*ask) for ask in own] for own in pair] for pair in pairs]
    for name, (small, large) in zip(
        ("An aspect's images", "`link`"), np.median(times, axis=0).T, strict=True
    ):
        work = f"{name} over HTTP, median ms"
        yield Row(work, f"a tenth: {small:.1f}", f"{large:.1f}", large / small, at_most=1.3)


def peak_memory(server):
    """Every model of a query is loaded first. Pages of mapped files count too."""
    with aspectkg.open_graph(server.url) as graph:
        graph.search(image=Path(data_dir, "rocket.jpg").read_bytes())
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    gigabytes = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    return Row("Peak memory of that server", "", "", gigabytes, at_most=3, unit=" GB")


def searches_during_writes(queries):
    """It writes as a build would, and far enough for the store to add its segments."""
    space, rows = (
        Space(name=IMAGES, model=DEFAULT_IMAGE_MODEL),
        np.load(TENTH.folder / "vectors.npy"),
    )
    first, texts = SPLIT_AT - 5000, cycle(queries)

    def write(start, stop, step):
        for some in np.split(rows[start:stop], range(step, stop - start, step)):
            store.upsert(space, ids := [image_id(row.tobytes()) for row in some], some)
            store.set_tags(space, {name: ["new"] for name in ids})
            time.sleep(0.05)

    def search():
        time.sleep(0.01)
        return milliseconds(store.search, space, next(texts), [], 10)

    with (
        TemporaryDirectory(dir=CACHE) as folder,
        closing(EdgeVectorStore(Path(folder), lambda: None)) as store,
        ThreadPoolExecutor(1) as writer,
    ):
        write(0, first, first)
        idle, busy = statistics.median(search() for _ in range(100)), []
        writing = writer.submit(write, first, first + 10_000, IMAGES_PER_CALL)
        while not writing.done():
            busy.append(search())
        writing.result()
    return Row(
        f"Searching {first:,} vectors while 10,000 are added, median (worst) ms",
        f"idle: {idle:.1f}",
        f"{statistics.median(busy):.1f} ({max(busy):.0f})",
        statistics.median(busy) / idle,
    )


def measure():
    breadth = peer.indexed(FULL)
    texts = list(islice(synthetic.phrases("timed"), WARM_UP + ALONE + TOGETHER))
    queries, nearest = synthetic.exact_nearest(FULL, texts[-TOGETHER:])
    truth = list(map(set, np.load(FULL.folder / "ids.npy")[nearest].astype(str)))
    synthetic.made(TENTH)
    with peer.serving(FULL) as port:
        their_ms, their_rate, their_recall = load(search_theirs(port), texts, truth)
    with serving(FULL.folder / "graph") as server:
        ms, rate, recall = load(search_ours(urlsplit(server.url).port), texts, truth)
        scaling = list(beside_a_tenth(server))
        memory = peak_memory(server)
    return [
        Row(
            f"Text searches a second over HTTP, {CALLERS} callers",
            f"clip-retrieval: {their_rate:.1f}",
            f"{rate:.1f}",
            rate / their_rate,
            at_least=3,
        ),
        Row(
            "One caller's median, ms",
            f"clip-retrieval: {their_ms:.0f}",
            f"{ms:.0f}",
            ms / their_ms,
            at_most=0.5,
        ),
        Row(
            f"Their recall@10, {TOGETHER} texts",
            f"clip-retrieval: {their_recall:.3f}, at efSearch {breadth:,}",
            "",
            recall,
            at_least=0.95,
            unit="",
            digits=3,
        ),
        searches_during_writes(queries),
        *scaling,
        memory,
    ]
