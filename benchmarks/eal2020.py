"""Coordinate ascent on eal-dataset-2020's given features, beside its authors' weights."""

import json
from collections import defaultdict

import ir_measures
import numpy as np

from aspectkg.jobs import Report, Table
from aspectkg_cli.following import print_report
from aspectkg_eal.evaluation import cross_validated, row
from aspectkg_eal.learners import Lists, Query
from benchmarks.data import wikipedia


def load():
    """The queries, their ids, their candidates' ids, and the authors' weights."""
    folder = wikipedia("eal-2020")
    judged = defaultdict(dict)
    for qrel in ir_measures.read_trec_qrels(str(folder / "test.qrel")):
        judged[qrel.query_id][qrel.doc_id] = qrel.relevance
    published = json.loads((folder / "train-small--paragraph--rank-lips.json").read_text())
    weights = {key.strip('"').removesuffix("-FeatScore"): w for key, w in published.items()}
    runs = [
        {(s.query_id, s.doc_id): s.score for s in ir_measures.read_trec_run(str(file))}
        for file in (folder / "features-paragraph/test" / name for name in weights)
    ]
    queries = [
        Query(
            np.array([[run[query, aspect] for run in runs] for aspect in aspects], np.float32),
            np.arange(len(aspects)),
            list(aspects.values()).index(1),
        )
        for query, aspects in judged.items()
    ]
    return queries, judged, weights


def by_ir_measures(judged, scores):
    scores = iter(scores.tolist())
    run = {query: {aspect: next(scores) for aspect in aspects} for query, aspects in judged.items()}
    result = ir_measures.calc_aggregate([ir_measures.P @ 1, ir_measures.AP], dict(judged), run)
    return result[ir_measures.P @ 1], result[ir_measures.AP]


def main():
    queries, judged, weights = load()
    entities = [next(iter(aspects)).rpartition("/")[0] for aspects in judged.values()]
    lists = Lists(queries, list(weights))
    theirs = lists.features.astype(np.float64) @ list(weights.values())
    tfidf = lists.features[:, list(weights).index("PARA_CONTEXT_TO_ASPECT_CONTENT_TFIDF")]
    precision, average = by_ir_measures(judged, theirs)
    splits = np.array([cross_validated(queries, entities, seed) for seed in range(10)])
    maps = splits[:, 1].mean(axis=1)
    note = (
        f"The mean of {len(maps)} splits, whose MAP runs from {maps.min():.3f} to {maps.max():.3f}."
    )
    rows = [
        row("chance", *lists.metrics(np.zeros(len(theirs)))),
        row("content TF-IDF", *lists.metrics(tfidf)),
        row("the authors' weights", *lists.metrics(theirs)),
        {"method": "the same, scored by ir-measures", "P@1": precision, "MAP": average},
        row("coordinate ascent, cross-validated", *splits.mean(axis=0)),
    ]
    title = f"{len(queries):,} queries, {len(set(entities))} entities"
    print_report(Report(tables=[Table(title=title, rows=rows)], notes=[note]))


if __name__ == "__main__":
    main()
