"""Sentence embedding beside stock sentence-transformers: `python -m benchmarks.embed_text`."""

import argparse
import random
import re
import subprocess
import sys
from functools import partial
from itertools import islice
from statistics import fmean

import torch
from sentence_transformers import SentenceTransformer

from aspectkg.settings import Settings
from aspectkg_crawler.wiki import parse_page
from aspectkg_embedding.service import EmbeddingService
from benchmarks.data import wikipedia
from benchmarks.parse import read
from benchmarks.timing import best_seconds

QUERIES = 10
COLD_STOCK = """from sentence_transformers import SentenceTransformer
SentenceTransformer({!r}, device="cpu", local_files_only=True).encode(["a river"])"""
COLD_OURS = """from aspectkg_embedding.service import EmbeddingService, Settings
EmbeddingService(Settings(text_model={!r}, device="cpu")).embed_passages(["a river"])"""


def read_texts(pages=30):
    """Wikipedia's distinct paragraphs, sentences and headings, in a seeded order."""
    paths = random.Random(0).sample(sorted(wikipedia("section-links").rglob("*.html")), pages)
    sections = [section for html in read(paths) for section in parse_page(html).sections]
    paragraphs = {line for section in sections for line in section.text.splitlines()}
    sentences = {sentence for text in paragraphs for sentence in re.split(r"(?<=\.) ", text)}
    headings = {heading for section in sections for heading in section.path}
    kinds = (paragraphs, sentences, headings)
    return [random.Random(0).sample(sorted(kind), len(kind)) for kind in kinds]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--passages", type=int, default=100)
    options = parser.parse_args()
    settings = Settings(device="cpu")
    model = SentenceTransformer(settings.text_model, device="cpu")
    stock = partial(model.encode, normalize_embeddings=True)
    ours = EmbeddingService(settings).embed_passages
    paragraphs, sentences, headings = read_texts()

    def pick(texts, count, fewest, most):
        most = min(most, model.max_seq_length)
        lengths = ((text, len(model.tokenizer.encode(text, verbose=False))) for text in texts)
        return list(islice((text for text, n in lengths if fewest <= n <= most), count))

    def row(name, calls, repeats):
        jobs = [partial(embed, texts) for texts in calls for embed in (stock, ours)]
        return timed(name, jobs, repeats)

    def timed(name, jobs, repeats):
        seconds = best_seconds(repeats, *jobs)
        theirs, mine = (1000 * fmean(seconds[side::2]) for side in (0, 1))
        return f"| {name}, ms | {theirs:.1f} | {mine:.1f} | {theirs / mine:.2f} | 2 |"

    short = [pick(headings, QUERIES, 3, 4)]
    short += [pick(sentences, QUERIES, *bounds) for bounds in [(14, 16), (38, 42)]]
    long = pick(paragraphs, QUERIES, min(190, model.max_seq_length - 20), 210)
    bulk = {
        "passages of 100 to 200 tokens": pick(paragraphs, options.passages, 100, 200),
        "headings": pick(headings, 5 * options.passages, 0, 64),
    }
    compared = bulk | {"sentences": pick(sentences, 3 * options.passages, 0, 256)}
    cosines = {name: (stock(texts) * ours(texts)).sum(axis=1) for name, texts in compared.items()}
    commands = [
        partial(
            subprocess.run,
            [sys.executable, "-c", code.format(settings.text_model)],
            check=True,
            capture_output=True,
        )
        for code in (COLD_STOCK, COLD_OURS)
    ]
    repeats = options.repeats
    print(
        f"{settings.text_model} on {torch.cpu.get_capabilities()['cpu_name']},"
        f" {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads;"
        f" best of {repeats}.\n",
        "| Measure | Stock sentence-transformers | AspectKG | Speed-up | Target |",
        "|---|---|---|---|---|",
        row("A query of about 3, 15 and 40 tokens", map(list, zip(*short, strict=False)), repeats),
        row("The same with a long paragraph", map(list, zip(*short, long, strict=False)), repeats),
        *(row(f"{len(texts)} {name}", [texts], repeats) for name, texts in bulk.items()),
        timed("A new process's first vector", commands, repeats),
        *(
            f"| Worst (mean) cosine to stock, {len(values)} {name} | 1"
            f" | {values.min():.4f} ({values.mean():.4f}) | | 0.99 |"
            for name, values in cosines.items()
        ),
        sep="\n",
    )


if __name__ == "__main__":
    main()
