"""Linking quality on real links to sections, cross-validated by the entity linked to."""

import argparse
import csv
import hashlib
import random
from typing import get_args

import numpy as np

from aspectkg.eal_dataset import Example
from aspectkg.jobs import Learner, Report, Table
from aspectkg.linking import LinkRequest
from aspectkg.mining.cases import held_back
from aspectkg.scoring import calibration_error, rank_metrics
from aspectkg.settings import Settings
from aspectkg_cli.following import print_report
from aspectkg_cli.wiring import Embedded
from aspectkg_crawler.wiki import parse_page
from aspectkg_eal import cases, samples
from aspectkg_eal.evaluation import Evaluation, held_out_models, row
from aspectkg_eal.model import default_model
from benchmarks.data import graph_of, wikipedia


def listed_links():
    """The distinct rows of links.tsv, as (source, target, fragment), and the set's entities."""
    folder = wikipedia("section-links")
    ids = {
        f"html/{file.name}": parse_page(file.read_text(encoding="utf-8")).entity_id
        for file in (folder / "html").iterdir()
    }
    with (folder / "links.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {(ids[r["source_file"]], ids[r["target_file"]], r["fragment"]) for r in rows}, ids


def used_for_design(entity):
    return int(hashlib.md5(entity.encode()).hexdigest(), 16) % 2 == 0


def true_path(case):
    return case.document.sections[case.section].path


def as_record(case):
    """The case in eal-dataset-2020's form, where subsections are only lines of the content."""
    contents = {}
    for section in case.document.sections[1:]:
        contents.setdefault(section.path[0], []).extend([*section.path[1:][-1:], section.text])
    mention = {"mention": case.context.mention, "target_mention": True}
    return Example(
        id="record",
        context={
            "target_entity": case.document.name,
            "sentence": {"content": case.context.sentence, "entities": [mention]},
            "paragraph": {"content": case.context.paragraph},
        },
        candidate_aspects=[
            {
                "aspect_id": str(n),
                "aspect_name": name,
                "aspect_content": {"content": "\n".join(text)},
            }
            for n, (name, text) in enumerate(contents.items())
        ],
    )


def through_the_service(linker, links, models, strangers):
    """What callers get, each entity answered by a model that was fitted without it."""
    results = {"link: paragraph, with its mention": [], "link: paragraph": [], "link --dataset": []}
    deepest, unrelated = [], []
    for case, stranger in zip(links, strangers, strict=True):
        linker.models.current = lambda case=case: models[case.document.entity_id]
        path, context = true_path(case), case.context
        plain = LinkRequest(
            entity=case.document.entity_id, text=context.paragraph, best_guess=True, limit=1000
        )
        start = context.paragraph.index(context.sentence) + context.sentence.index(context.mention)
        marked = plain.model_copy(update={"mention": context.mention, "mention_start": start})
        *answers, deep, other = linker.link(
            [
                marked,
                plain,
                marked.model_copy(update={"depth": "deepest"}),
                plain.model_copy(update={"text": stranger}),
            ]
        )
        ranked = [[(a.path[0], a.probability) for a in answer.aspects] for answer in answers]
        record = as_record(case)
        names = [candidate.aspect_name for candidate in record.candidate_aspects]
        ranked.append([(names[int(hit.id)], hit.score) for hit in linker.rank([record])[0].aspects])
        for scores, ranking in zip(results.values(), ranked, strict=True):
            values, true = np.array([p for _, p in ranking]), [n for n, _ in ranking].index(path[0])
            metrics = rank_metrics(values, np.array([0]), np.array([true]))
            scores.append([metrics[0][0], metrics[1][0], values[0]])
        found = deep.aspects[0].path
        deepest.append((found == path, found[: len(path)] == path[: len(found)]))
        unrelated.append(other.no_aspect)
    rows = [
        row(name, precision, average) | {"calibration error": calibration_error(sure, precision)}
        for name, (precision, average, sure) in ((n, np.array(s).T) for n, s in results.items())
    ]
    exact, on_path = np.mean(deepest, axis=0)
    notes = [
        f"--depth deepest gives the very section for {exact:.3f}, and it or one above or beneath "
        f"it for {on_path:.3f}.",
        f"Sentences from the other set of articles get no aspect for {np.mean(unrelated):.3f}.",
    ]
    return Table(title="The same links, through the service", rows=rows), notes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learner", action="append", choices=get_args(Learner))
    learners = parser.parse_args().learner or get_args(Learner)
    listed, ids = listed_links()
    embedded = Embedded.shared(graph_of("section-links", "with-images"), Settings())
    with embedded.application:
        services, linker = embedded.services, embedded.services.linker

        def collect(found):
            return samples.collect(found, linker.library, linker.encoder, lambda _: None)

        mined = collect(cases.mine(services.metadata, linker.library, 10_000))
        links = [
            s
            for s in mined
            if (s.case.source, s.case.document.entity_id, s.case.fragment) in listed
        ]
        models = {name: held_out_models(mined, name, default_model()) for name in learners}
        first = models[learners[0]]
        tables = [Evaluation(links, services.embedder.embed_words).methods(models)]

        unseen = [s for s in links if not used_for_design(s.case.document.entity_id)]
        tables.append(
            Evaluation(unseen, services.embedder.embed_words).methods({learners[0]: first})
        )
        tables[-1].title += ": the half on which no feature was chosen"

        # More paragraphs than training takes, since few articles have pictures.
        others = [
            document
            for entity in services.metadata.versions(None).keys() - set(ids.values())
            for document in linker.library.documents(entity)
            if entity in first
        ]
        others.sort(key=lambda document: document.entity_id)
        illustrated = [d for d in others if sum(map(any, d.images.values())) >= 2]
        paragraphs = collect([case for d in illustrated for case in held_back(d, most=100)])
        evaluation = Evaluation(paragraphs, services.embedder.embed_words)
        tables += [
            evaluation.methods({learners[0]: first}),
            evaluation.feature_counts(lambda: None),
        ]

        sentences = [case.context.sentence for d in others for case in held_back(d, most=100)]
        strangers = random.Random(0).sample(sentences, len(links))
        table, notes = through_the_service(linker, [s.case for s in links], first, strangers)
    notes.insert(
        0,
        f"{len(links)} of the {len(listed)} distinct links are scored.",
    )
    notes.insert(0, f"Models are fitted on the other folds of {len(mined):,} mined examples.")
    print_report(Report(tables=[*tables, table], notes=notes))


if __name__ == "__main__":
    main()
