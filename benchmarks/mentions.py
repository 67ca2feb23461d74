"""How well `annotate` finds mentions, on real paragraphs with their links stripped.

Editors link an entity once a page, so a mention that is no link counts as right when its page links
that entity somewhere, and as wrong otherwise. Precision is therefore a lower bound.
"""

import random
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from aspectkg.jobs import Report, Table
from aspectkg.names import digest, fold
from aspectkg.settings import Settings
from aspectkg_cli.following import print_report
from aspectkg_cli.wiring import Embedded
from aspectkg_eal.annotation import ON_TOPIC, choose
from benchmarks.data import graph_of

ORDINARY = ("Structure", "Blog", "Website")


@dataclass
class Paragraph:
    text: str
    source: str
    links: list
    """(start, end, the graph's entity or None)"""
    linked_by_page: set


def paragraphs(metadata):
    entities = {
        fold(n.name): n.entity_id for n in sorted(metadata.names(), key=lambda n: n.is_title)
    }
    for source in sorted(metadata.versions(None)):
        sections = metadata.articles(source)[0].sections
        linked = {entities.get(fold(link.target)) for s in sections for link in s.links}
        for section in sections:
            for line in re.finditer(r"(?m)^(?!.* \| ).{200,}$", section.text):
                start, end = line.span()
                links = [
                    (x.start - start, x.end - start, entities.get(fold(x.target)))
                    for x in section.links
                    if start <= x.start < end
                ]
                yield Paragraph(line[0], source, links, linked)


def for_tuning(entity):
    return int(digest(entity), 16) % 2 == 0


def score(found, on_topic, tuning):
    counts = Counter()
    for paragraph, candidates in found:

        def counted(entity, paragraph=paragraph):
            # The page's own entity is left out: its profile holds this very paragraph.
            return entity and entity != paragraph.source and for_tuning(entity) == tuning

        chosen = [(*c.match.span, c.match.entry.entity_id) for c in choose(candidates, on_topic)]
        for start, end, entity in (mention for mention in chosen if counted(mention[2])):
            under = [e for a, b, e in paragraph.links if a < end and b > start]
            counts.update(mentions=1, on_links=bool(under), on_own_links=entity in under)
            counts["right"] += entity in (under or paragraph.linked_by_page)
        names = {(*c.match.span, c.match.entry.entity_id) for c in candidates}
        for start, end, entity in (link for link in paragraph.links if counted(link[2])):
            hit = any(a < end and b > start and e == entity for a, b, e in chosen)
            named = (start, end, entity) in names
            counts.update(links=1, found=hit, named=named, named_found=named and hit)
    return {
        "precision": counts["right"] / counts["mentions"],
        "mentions": counts["mentions"],
        "precision on links": counts["on_own_links"] / counts["on_links"],
        "recall": counts["found"] / counts["links"],
        "links": counts["links"],
        "recall of links by a known name": counts["named_found"] / counts["named"],
        "such links": counts["named"],
    }


def main():
    embedded = Embedded.shared(graph_of("section-links", "with-images"), Settings())
    with embedded.application as graph:
        linker = embedded.services.linker
        every = list(paragraphs(embedded.services.metadata))

        def candidates(some):
            return list(zip(some, linker.candidates([p.text for p in some]), strict=True))

        found = candidates(random.Random(0).sample(every, 1500))
        ordinary = {graph.entity(name).id for name in ORDINARY}
        word = re.compile(rf"(?i)\b({'|'.join(ORDINARY)})s?\b")
        others = [p for p in every if ordinary.isdisjoint(p.linked_by_page | {p.source})]
        using = candidates(p for p in others if word.search(p.text))
        alone = (replace(p, text=text) for p, _ in using for text in p.text.split(". "))
        using_alone = candidates(p for p in alone if word.search(p.text))

    def false_mentions(found, on_topic):
        chosen = (c for _, candidates in found for c in choose(candidates, on_topic))
        return sum(c.match.entry.entity_id in ordinary for c in chosen)

    tuning = [{"threshold": float(t), **score(found, t, True)} for t in np.arange(0.25, 0.6, 0.05)]
    rows = [
        {
            "method": name,
            **score(found, t, False),
            "ordinary words taken": false_mentions(using, t),
            "in lone sentences": false_mentions(using_alone, t),
        }
        for name, t in (("every name", -1), ("annotate", ON_TOPIC))
    ]
    tables = [
        Table(title="The half of the entities for tuning", rows=tuning),
        Table(title=f"The other half, in {len(found):,} paragraphs", rows=rows),
    ]
    note = f"The ordinary words are {', '.join(ORDINARY)}, in all pages that link to none of them."
    print_report(Report(tables=tables, notes=[note]))


if __name__ == "__main__":
    main()
