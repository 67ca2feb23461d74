"""A warm `link` over HTTP, beside the stock encoders' passes over the same text."""

import random
import statistics

import httpx
from sentence_transformers import SentenceTransformer

import aspectkg
from aspectkg.jobs import Report, Table
from aspectkg.settings import Settings
from aspectkg_cli.following import print_report
from benchmarks.data import graph_of
from benchmarks.stock_clip import StockClip
from benchmarks.timing import seconds
from tests.support import serving

REQUESTS = 40


def median_ms(call, texts):
    return 1000 * statistics.median(seconds(call, text) for text in texts)


def main():
    settings = Settings()
    folder = graph_of("section-links", "with-images")
    encoder = SentenceTransformer(settings.text_model)
    clip = StockClip(*settings.image_model.split("/"))
    rows = []
    with (
        serving(folder) as server,
        aspectkg.open_graph(server.url) as graph,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http,
    ):
        for entity in ("Sony", "Winston Churchill"):
            has_images = bool(graph.images(entity).images)
            text = "\n".join(graph.aspect(entity, a.id).text for a in graph.aspects(entity).aspects)
            paragraphs = [line for line in text.split("\n") if 300 < len(line) < 1100]
            sentences = [s for line in paragraphs for s in line.split(". ") if len(s) > 40]

            def link(text, entity=entity):
                http.post("/v1/link", json={"entity": entity, "text": text}).raise_for_status()

            def stock(text, has_images=has_images):
                encoder.encode([text])
                if has_images:
                    clip.texts([text])

            for size, pool in (("sentence", sentences), ("paragraph", paragraphs)):
                first, *texts = random.Random(0).sample(pool, min(len(pool), REQUESTS + 1))
                link(first), stock(first)
                theirs, ours = median_ms(stock, texts), median_ms(link, texts)
                rows.append(
                    {
                        "entity": entity,
                        "text": size,
                        "requests": len(texts),
                        "stock passes": "MiniLM and CLIP" if has_images else "MiniLM",
                        "stock ms": theirs,
                        "link ms": ours,
                        "ratio": ours / theirs,
                    }
                )
    print_report(Report(tables=[Table(title="Median latency", rows=rows)], notes=[]))


if __name__ == "__main__":
    main()
