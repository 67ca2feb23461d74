"""The contract of `Metadata` and `JobStore`. The PostgreSQL server sorts by language."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from aspectkg.articles import (
    COLLECTION_PART,
    RECORDS_SITE,
    Article,
    CollectionRecord,
    Placement,
    Retry,
    Section,
    StatedValue,
    TextLink,
)
from aspectkg.attributes import AttributeFilter
from aspectkg.classifying import Classification, LabelPrediction
from aspectkg.domain import Decision
from aspectkg.errors import AmbiguousNameError, JobEndedError, NotFoundError
from aspectkg.jobs import JobCounts, JobItem, JobRequest
from aspectkg.names import aspect_id, image_id
from aspectkg.pictures import Likeness
from aspectkg.vectors import ImageInfo, Space
from aspectkg_kg.attributes import SqlAttributes
from tests.stores import backends

SITE = "en.wikipedia.org"
A, B, C = sorted(image_id(bytes([n])) for n in range(3))
# Random, since PostgreSQL would compress a repeated letter until it fits an index.
LONG = random.Random(0).randbytes(5000).hex()


def picture(image, **fields):
    return Placement(**{"file": image, "location": "", "image_id": image} | fields)


def article(title, *pictures, text="", heading="History", **fields):
    sections = [Section(path=[]), Section(path=[heading], text=text, images=list(pictures))]
    return Article(**{"site": SITE, "language": "en", "title": title} | fields, sections=sections)


@pytest.fixture
def build(metadata, jobs):
    """Stores articles as one job, and returns each one's reason or status."""

    def run(*batch):
        job = jobs.create(JobRequest(kind="build"))
        info = ImageInfo(media_type="image/png", width=2, height=1)
        metadata.put_images(dict.fromkeys(metadata.images_to_embed(job.id, batch), info))
        metadata.put_articles(job.id, batch)
        return [item.reason or item.status for item in jobs.items(job.id, 100, 0).items]

    return run


def test_an_article_comes_back_as_it_was_stored(metadata, build):
    stored = article(
        "Dam",
        picture(A, download="a@1", score=0.1234567890123, restrictions=["trademarked"]),
        text="Béton 🧱",
        entity_id="Q1",
        revision=2**62,
        modified=datetime(2020, 1, 2, 3, 4, 5, 678, UTC),
        live=True,
        types=["wall"],
    )
    stored.sections[1].links = [TextLink(target="Concrete", start=0, end=5)]
    assert build(stored) == ["added"]
    assert metadata.stored_article(SITE, "Dam") == stored
    assert metadata.downloads(["a@1", "b@1", ""]) == {"a@1": A}
    assert [r.entities for r in metadata.live_requests()] == [[f"https://{SITE}/wiki/Dam"]]
    assert [(a.path, a.image_count) for a in metadata.aspects("Q1")] == [(["History"], 1)]
    assert metadata.entity("Q1").articles[0].modified == stored.modified


def test_the_newest_revision_wins_and_a_learned_id_moves_the_entity(metadata, build):
    assert build(article("Dam", picture(A), revision=2)) == ["added"]
    assert build(article("Dam", picture(A), revision=2)) == ["unchanged"]
    assert build(article("Dam", picture(B), revision=1)) == ["older"]
    assert build(article("Dam", picture(C), revision=3, entity_id="Q1")) == ["updated"]
    assert metadata.find_entity("dam").id == "Q1"
    assert list(metadata.versions(None)) == list(metadata.versions(["Q1", "Q2"])) == ["Q1"]
    assert [image.id for image in metadata.entity_images("Q1")] == [C]
    assert metadata.drop_unused_images([A, C]) == [A]
    assert (metadata.remove_entity("Q1"), metadata.image_ids(unused_only=True)) == (1, [C])


def record(number, title, *pictures, text="", made_of=None):
    values = [StatedValue(property="made of", value=made_of, stated=made_of)] if made_of else []
    return Article(
        site=RECORDS_SITE,
        language="en",
        title=title,
        entity_id=f"pots:{number}",
        part=f"{COLLECTION_PART}pots",
        sections=[Section(path=[], text=text, images=list(pictures))],
        record=CollectionRecord(collection="pots", id=number, values=values),
    )


@pytest.mark.parametrize("sql", [backends.sqlite, backends.postgresql], indirect=True)
def test_records_are_replaced_together_and_keep_decisions(sql, metadata, build, monkeypatch):
    monkeypatch.delattr("aspectkg_kg.articles._put_one")
    values = SqlAttributes(sql[1]._database)
    same, odd = record("3", "Cup", made_of="tin"), "2\0"
    first = [record("1", "Jug", picture(A), made_of="clay"), record(odd, "Pot", picture(B)), same]
    assert build(*first) == ["added"] * 3
    found = [LabelPrediction(label=label, confidence=0.5) for label in ("glass", "gold", "wood")]
    values.put_predictions("made of", {f"pots:{odd}": Classification(predictions=found)})
    values.decide_attribute(f"pots:{odd}", "made of", "glass", "accepted")
    values.decide_attribute(f"pots:{odd}", "made of", "gold", "rejected")
    before = metadata.versions(None)

    second = [
        record("1", "Ewer", picture(C), text="Tall"),
        record(odd, "Pot", picture(B), text="Round", made_of="iron"),
        same,
        record("4", "Lid"),
    ]
    assert build(*second) == ["updated", "updated", "unchanged", "added"]
    assert build(*second) == ["unchanged"] * 4
    assert [e for e, v in metadata.versions(None).items() if v == before.get(e)] == ["pots:3"]
    assert metadata.find_entity("ewer").id == "pots:1"
    with pytest.raises(NotFoundError):
        metadata.find_entity("jug")
    assert [(hole.texts, hole.image_ids) for hole in values.holes("pots", "", "", 2)] == [
        (["Ewer", "Tall"], [C]),
        (["Pot", "Round"], [B]),
    ]
    assert A in metadata.chores("sweep", None).values()
    assert metadata.drop_unused_images([A, B, C]) == [A]
    page = values.attribute_page(AttributeFilter(), 10, 0)
    assert [(one.record_id, one.value, one.status) for one in page.attributes] == [
        (odd, "iron", "curator"),
        (odd, "glass", "accepted"),
        (odd, "gold", "rejected"),
        ("3", "tin", "curator"),
    ]


def test_everything_sorts_by_bytes(metadata, build):
    titles = ["a b", "a-c", "ab", "zebra", "émile", "中"]
    build(*(article(title) for title in reversed(titles)))
    assert [entity.name for entity in metadata.entities("", [], 10, 0).entities] == titles
    assert [name.name for name in metadata.names() if name.is_title] == sorted(
        titles, key=lambda title: title.replace(" ", "_")
    )
    build(*(article("Twin", picture(A), entity_id=name) for name in ("b", "a", "B")))
    with pytest.raises(AmbiguousNameError) as raised:
        metadata.find_entity("twin")
    assert raised.value.candidates == metadata.take_down(A, None) == ["B", "a", "b"]


def test_a_query_is_a_plain_part_of_a_name(metadata, build):
    build(article("100% Émile", types=["Film"]), article("a\\b"), article("100 m"))

    def found(query, *types):
        return [entity.name for entity in metadata.entities(query, types, 10, 0).entities]

    assert found("0%") == found("éMI") == found("100", "film") == ["100% Émile"]
    assert (found("\\"), found("emi"), found("\0")) == (["a\\b"], [], [])
    assert metadata.entities("", [], 10, 2**31).model_dump() == {
        "entities": [],
        "total": 3,
        "next_offset": None,
    }


def test_nul_is_a_character_like_any_other(metadata, jobs, build):
    odd = ["a\0b", "a\1\1b", "a\1\2b", "a\1b", "a\ufffdb"]
    batch = [
        article(x, picture(A, caption=x), text=x, heading=x, entity_id=x, aliases=[f"{x}!"])
        for x in odd
    ]
    assert (build(*batch), build(*batch)) == (["added"] * 5, ["unchanged"] * 5)
    assert [entity.name for entity in metadata.entities("b!", [], 10, 0).entities] == sorted(odd)
    assert [entity.id for entity in metadata.entities("a\0b", [], 10, 0).entities] == odd[:1]
    for x in odd:
        assert metadata.find_entity(f"{x}!").id == x
        assert metadata.aspect_text(x, aspect_id(x, [x])) == x
        assert metadata.entity_images(x)[0].links[0].caption == x
    with pytest.raises(NotFoundError):
        jobs.get("\0")


def test_long_names_are_stored_and_what_cannot_be_costs_the_others_nothing(metadata, build):
    web = picture(A, file=LONG, download=LONG)
    outcomes = build(
        article(LONG, picture(B)),
        article("Long id", entity_id=LONG),
        article(LONG, web, entity_id="Q1", redirects=[f"r{LONG}"], types=[LONG]),
        article("Record", site=RECORDS_SITE, part=LONG, aliases=[f"a{LONG}"]),
        article(LONG[:1100]),
    )
    assert outcomes == ["too_large"] * 2 + ["added"] * 3
    assert [metadata.find_entity(x + LONG).name for x in ("", "r", "a")] == [LONG, LONG, "Record"]
    assert (metadata.image_ids(), metadata.downloads([LONG])) == ([A], {LONG: A})
    metadata.take_down(A, None)
    assert metadata.blocked([LONG, "other"]) == [LONG]


def test_decisions_takedowns_and_stats(metadata, build):
    licences = {A: "cc0", B: "PD", C: "CC BY"}
    dam = article("Dam", *(picture(x, licence=y) for x, y in licences.items()), entity_id="Q1")
    build(dam)
    assert list(metadata.stats().images_by_licence) == ["CC BY", "PD", "cc0"]
    metadata.decide(Decision(entity_id="Q1", path=["History"], image_id=A, verdict="rejected"))
    metadata.decide(Decision(entity_id="Q1", path=["New"], image_id=B, verdict="accepted"))
    likeness = Likeness(1.5, bytes(range(256)))
    assert metadata.take_down(C, likeness) == ["Q1"]
    build(dam)
    [image] = metadata.images([A, B, C])
    assert [(link.origin, link.score) for link in image.links] == [("article", 1), ("person", 1)]
    assert (image.id, metadata.has_image(C)) == (B, False)
    assert metadata.blocked_images() == {C: likeness}
    metadata.forget_images([A])
    assert metadata.stats().images == 1


def test_chores_come_oldest_first_in_any_number(metadata):
    for image in (C, A, B):
        metadata.add_chores("retag", [image])
    metadata.add_chores("sweep", [A])
    first = metadata.chores("retag", 2)
    assert list(first.values()) == [C, A]
    metadata.finish_chores([*first, *range(2**31, 2**31 + 70_000)])
    assert list(metadata.chores("retag", None).values()) == [B]


def test_single_values_are_replaced(metadata):
    assert (metadata.spaces(), metadata.model("link"), metadata.names_version()) == ({}, None, None)
    for value in ("old", "new"):
        metadata.set_space(Space(name="images", model=value))
        metadata.set_model("link", value)
    assert (metadata.spaces()["images"].model, metadata.model("link")) == ("new", "new")


def test_a_job_keeps_its_items_and_ends_once(jobs):
    older, job = (jobs.create(JobRequest(kind="build", sources=[x])) for x in ("a", "b\0"))
    retry = Retry(entity="Q1")
    items = [
        JobItem(kind="image", item="i\0", status="problem", retry=retry),
        JobItem(kind="source", item="s", status="problem"),
    ]
    jobs.record(job.id, items, JobCounts(embedded=2**40))
    jobs.set_status(job.id, "cancelled")
    jobs.set_status(job.id, "done")
    ended = jobs.get(job.id)
    assert (ended.status, ended.problems, ended.request) == ("cancelled", items[::-1], job.request)
    assert (ended.counts.embedded, jobs.failures(job.id)) == (2**40, [retry])
    assert [found.id for found in jobs.page(10, 0).jobs] == [job.id, older.id]
    assert jobs.page(10, 2**31).jobs == jobs.items(job.id, 10, 2**31).items == []
    with pytest.raises(JobEndedError):
        jobs.record(job.id)


def test_writers_take_turns(metadata, build):
    versions = [article("Dam", picture(A), entity_id="Q1", revision=n) for n in range(1, 13)]
    with ThreadPoolExecutor(6) as pool:
        outcomes = [outcome for [outcome] in pool.map(build, versions)]
    assert outcomes.count("added") == 1
    assert [found.revision for found in metadata.articles("Q1")] == [12]


def test_an_image_with_many_links_counts_once_for_each_entity_and_licence(metadata, build):
    chance = random.Random(0)
    placed = [
        (f"Entity {n % 4}", chance.choice([A, B, C]), chance.choice("xyz")) for n in range(20)
    ]
    build(
        *(
            article(name, *(picture(i, licence=terms) for e, i, terms in placed if e == name))
            for name in {name for name, _, _ in placed}
        )
    )
    stats = metadata.stats()
    assert (stats.images, stats.images_by_origin) == (3, {"article": 3})
    assert stats.images_per_entity == len({(name, image) for name, image, _ in placed}) / 4
    assert stats.images_by_licence == {
        terms: len({image for _, image, own in placed if own == terms}) for terms in "xyz"
    }
