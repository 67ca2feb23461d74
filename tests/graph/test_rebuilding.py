"""A page that the graph has is not parsed again, and yet every change is noticed."""

import random
from pathlib import Path
from unittest.mock import Mock

import pytest

import aspectkg
from aspectkg_crawler import known_pages, pages
from aspectkg_pipeline import curating, steps
from tests.graph.support import (
    contents,
    ids,
    image_id,
    picture,
    stored_files,
    write_page,
    write_records,
)


@pytest.fixture
def page(tmp_path):
    return write_page(tmp_path / "p/a.html", "Mill", {"": [1], "Wheel": [2]})


def counts(job):
    return job.counts.model_dump(exclude_defaults=True, exclude={"rated"})


def test_an_unchanged_page_is_not_parsed_and_gains_new_redirects(graph, page, monkeypatch):
    (page.parent / "2.png").unlink()
    first = graph.build(page)
    before = contents(graph)
    with monkeypatch.context() as patch:
        patch.delattr("aspectkg_crawler.pages.parse_page")
        again = graph.build(page)
    assert counts(again) == {"unchanged": 1, "problem": 1}
    assert (again.problems, contents(graph)) == (first.problems, before)

    page.with_name("Grinder.html").write_text('<meta http-equiv="refresh" content="0;url=Mill">')
    assert graph.build(page.parent).counts.unchanged == 1
    assert graph.entity("Grinder").name == "Mill"


def test_a_picture_that_changes_or_appears_is_noticed(graph, page):
    (page.parent / "2.png").unlink()
    graph.build(page)
    for file, seed, shown in [("2.png", 2, [1, 2]), ("1.png", 3, [3, 2]), ("1.png", 1, [1, 2])]:
        (page.parent / file).write_bytes(picture(seed))
        assert counts(graph.build(page)) == {"updated": 1, "embedded": 1}
        assert set(ids(graph.images("Mill"))) == set(map(image_id, shown))
        assert graph.aspect("Mill", "Wheel").text


def test_an_edited_copy_replaces_a_known_page_and_the_first_copy_wins(graph, page):
    graph.build(page)
    edited = page.with_name("0.html")
    edited.write_text(page.read_text().replace("About Wheel", "On the wheel"))
    assert counts(graph.build([edited, page])) == {"updated": 1, "duplicate": 1}
    assert graph.aspect("Mill", "Wheel").text.startswith("On the wheel")
    assert counts(graph.build(page)) == {"updated": 1}
    graph.remove("Mill")
    assert counts(graph.build(page)) == {"added": 1, "embedded": 2}


@pytest.mark.parametrize("limit", ["max_image_bytes", "max_image_pixels"])
def test_a_raised_limit_admits_the_pictures_of_an_unchanged_page(tmp_path, tiny, page, limit):
    for settings, shown in [(tiny.model_copy(update={limit: 100}), 0), (tiny, 2)]:
        with aspectkg.open_graph(tmp_path / "graph", create=True, settings=settings) as graph:
            graph.build(page)
            assert len(graph.images("Mill").images) == shown


def test_a_known_page_brings_no_picture_back_from_a_takedown(graph, page, tmp_path):
    graph.build(page)
    graph.remove_image(image_id(2))
    assert graph.build(page).counts.withheld == 1
    assert stored_files(tmp_path / "graph") == set(ids(graph.images("Mill"))) == {image_id(1)}


def test_copies_of_a_page_are_still_alike_after_a_takedown(graph, page):
    copy = page.with_name("b.html")
    copy.write_text(page.read_text() + "<!-- Saved again. -->")
    graph.build(page)
    graph.remove_image(image_id(2))
    graph.build(page)
    assert counts(graph.build([copy, page])) == {"unchanged": 2, "withheld": 2}


def test_a_page_without_an_id_stays_when_its_entity_is_renamed(graph, page, tmp_path):
    graph.build([write_page(tmp_path / "old.html", "Mill", {"": []}, revision=0, item="Q1"), page])
    assert graph.entity("Mill").id == "Q1"
    renamed = write_page(tmp_path / "new.html", "Weir", {"": []}, revision=2, item="Q1")
    assert counts(graph.build([renamed, page])) == {"updated": 1, "added": 1}
    assert counts(graph.build([renamed, page])) == {"unchanged": 2}


@pytest.mark.parametrize("module", ["wiki/page.py", "redirects.py", "aspectkg/names.py"])
def test_a_changed_parser_reads_a_known_page_again(graph, page, monkeypatch, module):
    def edited(file, *arguments, **options):
        return read_text(file, *arguments, **options) + "\n" * file.match(module)

    graph.build(page)
    read_text, parse_page = Path.read_text, Mock(wraps=pages.parse_page)
    monkeypatch.setattr(Path, "read_text", edited)
    monkeypatch.setattr(known_pages, "_parser_version", known_pages._parser_version.__wrapped__)
    monkeypatch.setattr(pages, "parse_page", parse_page)
    assert counts(graph.build(page)) == {"unchanged": 1}
    assert parse_page.called


def test_a_batch_gives_what_its_articles_give_one_by_one(tmp_path, tiny, monkeypatch):
    chance, titles = random.Random(0), ["Mill", "Weir", "mill", *(f"Dam {n}" for n in range(9))]

    def source(file):
        title, number = chance.choice(titles), chance.choice([None, *range(6)])
        if chance.random() < 0.5:
            item, revision = number and f"Q{number}", chance.randint(1, 2)
            return write_page(
                file.with_suffix(".html"),
                title,
                {f"Part {chance.randrange(2)}": []},
                item=item,
                revision=revision,
            )
        return write_records(file, {"name": title, "id": number, "text": file.stem})

    sources = [source(tmp_path / "in" / f"{n}.jsonl") for n in range(40)]
    builds = [chance.sample(sources, 8) for _ in range(12)]

    def built(name):
        with aspectkg.open_graph(tmp_path / name, create=True, settings=tiny) as graph:
            return [(graph.job_items(graph.build(own).id), contents(graph)) for own in builds]

    together = built("together")
    monkeypatch.setattr("aspectkg_kg.article_batches.settle", lambda *_: {})
    assert together == built("apart")


def test_a_long_build_leaves_little_for_a_filtered_search_to_retag(graph, page, monkeypatch):
    left = []
    monkeypatch.setattr(steps, "MOST_UNTAGGED", 2)
    monkeypatch.setattr(
        curating,
        "rate_changed",
        lambda work, _: left.append(work.services.metadata.chores("retag", None)),
    )
    assert graph.build(page).counts.embedded == 2
    assert left == [{}]
