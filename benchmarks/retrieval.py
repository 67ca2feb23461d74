"""Ranking, assigning and correcting on real articles' images, and the time to train."""

import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from aspectkg.jobs import JobRequest, Report, Table
from aspectkg.scoring import margin
from aspectkg.vectors import unit
from aspectkg_cli.following import print_report
from aspectkg_retrieval.air import measures, projection
from aspectkg_retrieval.air.descriptions import Describer
from aspectkg_retrieval.air.galleries import Scorer
from aspectkg_retrieval.air.model import AirModel
from aspectkg_retrieval.air.studies import Study
from benchmarks.data import wikipedia
from tests.retrieval.support import opened, searched, store

FOREIGN = 0.3
SEEDS = 3


def placements(graph):
    """For each entity, the images that editors placed in an aspect, and where."""
    found = {
        entity.id: [(i.id, path) for i in graph.iter_images(entity.id) for path in i.aspects]
        for entity in graph.iter_entities()
    }
    return {entity: own for entity, own in found.items() if own}


def refill(services, placed):
    """Gives these entities only these images, as search results with no caption."""
    articles = []
    for entity, own in placed.items():
        article = services.metadata.articles(entity)[0]
        for section in article.sections:
            section.images = [searched(image) for image, path in own if path == section.path]
        articles.append(article)
    store(services, articles)


def share(values):
    values = np.array(values, float)
    return f"{values.mean():.3f} ± {margin(values):.3f} of {len(values)}"


def assigning(graph, files, placed):
    """The graph has none of the images, and each is asked about as bare bytes."""
    scored, among_all = [], []
    for entity, own in placed.items():
        images = list(dict.fromkeys(image for image, _ in own))
        results = graph.assign(entity, [files[i] for i in images], limit=1000, best_guess=True)
        tops = list(dict.fromkeys(path[0] for _, path in own))
        true = {(image, path[0]) for image, path in own}
        shares = [{a.path[0]: a.score for a in result.aspects} for result in results]
        scores = np.log([[each[top] for top in tops] for each in shares])
        scored.append((scores, np.array([[(i, top) in true for top in tops] for i in images])))
        firsts = zip(images, results, strict=True)
        among_all += [(i, r.aspects[0].path[0]) in true for i, r in firsts if len(tops) > 1]
    row = measures.ranking_row("assign", scored)
    return row | {"among all aspects": share(among_all)}


def correcting(graph, services, placed, thresholds, strangers):
    """Each entity is corrected with thresholds that were fitted without it."""
    kept, hidden, moved = [], [], []
    facts = services.retriever.models.current().facts
    for seed in range(SEEDS):
        chance, foreign = random.Random(seed), {}
        for entity, own in placed.items():
            pool = sorted(strangers(entity) - {image for image, _ in own})
            wanted = int(len(own) * FOREIGN / (1 - FOREIGN) + chance.random())
            foreign[entity] = [(i, chance.choice(own)[1]) for i in chance.sample(pool, wanted)]
        refill(services, {entity: own + foreign[entity] for entity, own in placed.items()})
        for entities, fitted in thresholds:
            model = AirModel(facts.model_copy(update={"thresholds": fitted}))
            services.retriever.models.adopt(model.to_bytes(), "safetensors")
            graph.correct(entities)
            for entity in entities:
                done = graph.corrections(entity, limit=10_000).corrections
                actions = {(each.image_id, tuple(each.path)): each.action for each in done}
                hidden += [actions.get((i, tuple(p))) == "hide" for i, p in foreign[entity]]
                if seed == 0:
                    kept += [actions.get((i, tuple(p))) != "hide" for i, p in placed[entity]]
                    moved += [actions.get((i, tuple(p))) == "move" for i, p in placed[entity]]
    return {"foreign hidden": share(hidden), "true kept": share(kept), "true moved": share(moved)}


def training_time():
    chance = np.random.default_rng(0)
    queries, images = (chance.normal(size=s).astype("f") for s in ((18_139, 1024), (46_779, 512)))
    triples = projection.Triples(unit(queries), unit(images), chance.integers(18_139, size=46_779))
    began = time.perf_counter()
    projection.fit(triples)
    return f"Training on 46,779 synthetic triples takes {time.perf_counter() - began:.1f} s."


def main():
    sets = [folder for folder in wikipedia("with-images").iterdir() if folder.is_dir()]
    with TemporaryDirectory() as scratch, opened(Path(scratch)) as (graph, services):
        graph.build([folder for folder in sets if folder.name != "zim"], offline=True)
        tables = graph.evaluate(task="retrieval").report.tables
        placed = placements(graph)
        files = {i: graph.image_bytes(i) for own in placed.values() for i, _ in own}
        retriever = services.retriever
        scorer = Scorer(Describer(services.embedder, services.blobs), retriever.models.current())
        job = services.jobs.create(JobRequest(kind="evaluate")).id
        study = Study(services.jobs, job, retriever.library, scorer, list(placed), 10**6)
        folds = list(study.cross_validated(study.trials()))

        refill(services, dict.fromkeys(placed, ()))
        tables.append(Table(title="Through assign", rows=[assigning(graph, files, placed)]))
        rows = [correcting(graph, services, placed, folds, lambda _: set(files))]
        rows[0]["images"] = "the articles'"

        # These entities and images had no part in the thresholds, and are all on one subject.
        graph.build([folder for folder in sets if folder.name == "zim"], offline=True)
        songs = {entity: own for entity, own in placements(graph).items() if entity not in placed}
        for data in files.values():
            services.blobs.put_image(data)
        shipped = [(list(songs), scorer.model.facts.thresholds)]
        rows.append(correcting(graph, services, songs, shipped, lambda _: set(files)))
        rows[1]["images"] = "the ZIM's"
        tables.append(Table(title="Through correct", rows=rows))
    print_report(Report(tables=tables, notes=[training_time()]))


if __name__ == "__main__":
    main()
