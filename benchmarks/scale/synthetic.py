"""Graphs of the paper's size with synthetic text and vectors and no files, made once and cached.

The vectors imitate CLIP's. All lie near the typical image, far from any text. They cluster by
entity and by aspect, and only a part of what sets one apart is what a text can see.
"""

import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aspectkg.articles import Article, Placement, Section
from aspectkg.batching import batches
from aspectkg.curating import Rated, Rating
from aspectkg.jobs import JobRequest
from aspectkg.names import aspect_id, image_id
from aspectkg.settings import Settings
from aspectkg.vectors import IMAGES, ImageInfo, unit
from aspectkg_cli.wiring import Embedded
from aspectkg_pipeline import steps
from aspectkg_retrieval.similarity.lexicon import lexicon
from aspectkg_retrieval.similarity.vocabulary import SHIPPED
from benchmarks.data import CACHE

WORDS = list(lexicon().words)
TYPES = [f"type {number}" for number in range(15)]
LICENCES = ["CC BY-SA 4.0"] * 5 + ["CC BY 2.0", "CC BY 4.0", "Public domain", "CC0", "unknown"]
_HEADINGS = 300
_FORMS = ["a {} near a {}", "a photo of a {} and a {}", "the {} of an old {}", "{} with {}"]


@dataclass(frozen=True)
class Size:
    entities: int
    aspects: int
    images: int

    @property
    def folder(self) -> Path:
        return CACHE / f"synthetic-{self.images}"


FULL = Size(2380, 18139, 645383)
TENTH = Size(238, 1814, 64538)


def phrases(seed):
    """Search texts that never repeat, so that no cache can answer one."""
    chance, seen = random.Random(seed), set()
    while True:
        text = chance.choice(_FORMS).format(*chance.sample(WORDS, 2))
        if text not in seen:
            seen.add(text)
            yield text


def sentence(chance, topic):
    one, two, three = chance.sample(WORDS, 3)
    return f"In {chance.randrange(1800, 2020)} the {topic} had a {one}, a {two} and some {three}."


def _shares(total, parts, chance):
    """Uneven, at least 1 each, and summing to the total."""
    weights = chance.lognormal(0, 0.5, parts)
    return 1 + chance.multinomial(total - parts, weights / weights.sum())


class _Looks:
    def __init__(self, chance):
        with np.load(SHIPPED) as shipped:
            words = unit(shipped["codes"].astype(np.float32) @ shipped["basis"].astype(np.float32))
            self._typical = unit(shipped["typical_image"])
        width = words.shape[1]
        turn, self._axes = np.linalg.qr(chance.normal(size=(2, width, width))).Q.astype(np.float32)
        self._words = unit(0.45 * words + 0.9 * words @ turn)
        self._spectrum = np.arange(1, width + 1) ** -0.3
        self._chance = chance

    def of(self, entity, aspect, count):
        own = self._words[self._chance.integers(len(WORDS), size=count)]
        noise = unit(self._chance.normal(size=own.shape) * self._spectrum @ self._axes)
        apart = 0.5 * self._words[entity] + 0.45 * self._words[aspect] + 0.5 * own + 0.55 * noise
        return unit(self._typical + unit(apart)).astype(np.float32)


def _entities(size):
    """Each article, with the vectors of its pictures in order."""
    chance, prose = np.random.default_rng(size.images), random.Random(size.images)
    looks, counts = _Looks(chance), iter(_shares(size.images, size.aspects, chance))
    topics = chance.choice(len(WORDS), size.entities, replace=False)

    def placement(name, heading, position):
        file = f"{name} {heading} {position}.png"
        return Placement(
            file=file,
            location=file,
            image_id=image_id(file.encode()),
            caption=sentence(prose, heading),
            source_url=f"https://example.org/wiki/File:{file}",
            licence=prose.choice(LICENCES),
            # As in the paper, nearly all are search results.
            origin="search" if position else "article",
            query=f"{name} {heading}" if position else "",
        )

    for number, aspects in enumerate(_shares(size.aspects, size.entities, chance)):
        name, vectors = f"{WORDS[topics[number]].title()} {number}", []
        sections = [Section(path=[], text=sentence(prose, name))]
        for word in chance.choice(_HEADINGS, aspects, replace=False) * (len(WORDS) // _HEADINGS):
            heading, count = WORDS[word].capitalize(), next(counts)
            text = "\n".join(" ".join(sentence(prose, heading) for _ in "abc") for _ in "ab")
            images = [placement(name, heading, position) for position in range(count)]
            sections.append(Section(path=[heading], text=text, images=images))
            vectors.append(looks.of(topics[number], word, count))
        article = Article(
            site="example.org",
            language="en",
            title=name,
            entity_id=f"E{number}",
            types=[TYPES[number % len(TYPES)]],
            sections=sections,
        )
        yield article, np.vstack(vectors)


def _store(services, job, articles, ids, vectors):
    services.vectors.upsert(services.space(IMAGES), ids, vectors)
    info = ImageInfo(media_type="image/png", width=500, height=375)
    services.metadata.put_images(dict.fromkeys(ids, info))
    services.metadata.put_articles(job.id, articles)
    for article in articles:
        _rate(services, article)


def _rate(services, article):
    entity = article.entity_id
    ratings = [
        Rating(aspect_id=aspect_id(entity, s.path), image_id=p.image_id, score=0.99**rank)
        for s in article.sections
        for rank, p in enumerate(s.images)
    ]
    version = services.metadata.versions([entity])[entity]
    rated = Rated(entity_id=entity, version=version, ratings=ratings, has_searched=True)
    services.curation.put_ratings(rated, services.retriever.rater(), "apply")


def made(size):
    """The folder with `graph`, and with `vectors.npy` and `ids.npy` for the peer and the truth."""
    if (size.folder / "ids.npy").exists():
        return size.folder
    shutil.rmtree(size.folder, ignore_errors=True)
    (size.folder / "graph").mkdir(parents=True)
    embedded = Embedded.shared(size.folder / "graph", Settings())
    services, ids, blocks = embedded.services, [], []
    with embedded.application:
        embedded.claim()
        job = services.jobs.create(JobRequest(kind="build"))
        services.metadata.set_space(services.space(IMAGES))
        for some in batches(_entities(size), 40):
            articles, vectors = zip(*some, strict=True)
            new = [image for article in articles for image in article.image_ids()]
            blocks.append(np.vstack(vectors))
            _store(services, job, articles, new, blocks[-1])
            ids += new
        steps.tidy(services)
        services.jobs.set_status(job.id, "done")
    np.save(size.folder / "vectors.npy", np.vstack(blocks))
    np.save(size.folder / "ids.npy", np.array(ids, "S64"))
    return size.folder


def exact_nearest(size, texts):
    """Stock open_clip's vectors of the texts, and the rows of each one's ten nearest images."""
    from benchmarks.stock_clip import StockClip

    stock, vectors = StockClip(), np.load(made(size) / "vectors.npy", mmap_mode="r")
    queries = np.vstack([stock.texts(some) for some in batches(texts, 50)])
    return queries, np.argpartition(queries @ vectors.T, -10)[:, -10:]
