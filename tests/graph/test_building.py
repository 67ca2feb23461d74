import itertools

import pytest

import aspectkg
from aspectkg import errors
from aspectkg.names import format_path
from benchmarks.data import wikipedia
from tests.graph.support import (
    contents,
    ids,
    image_id,
    searchable,
    stored_files,
    write_page,
    write_records,
)
from tests.support import needs_data


def paths(graph, entity):
    return [format_path(aspect.path) for aspect in graph.aspects(entity).aspects]


def test_a_second_build_changes_and_embeds_nothing(graph, tmp_path):
    pages = tmp_path / "pages"
    write_page(pages / "a.html", "Mill", {"": [1], "Wheel": [2]}, revision=5)
    write_page(pages / "b.html", "Mill", {"Roof": [3]}, revision=5)
    write_page(pages / "c.html", "Mill", {"Door": [4]}, revision=4)
    write_page(pages / "d.html", "Weir", {"Fish": [2]})
    assert graph.build(pages).counts.added == 2
    before = contents(graph)
    counts = graph.build(pages).counts
    assert counts.model_dump(exclude_defaults=True) == {"unchanged": 2, "duplicate": 1, "older": 1}
    assert contents(graph) == before
    assert stored_files(tmp_path / "graph") == {image_id(1), image_id(2)}


def test_a_changed_article_replaces_its_old_version_whole(graph, tmp_path):
    page = tmp_path / "pages" / "mill.html"
    graph.build(write_page(page, "Mill", {"Wheel": [1], "Roof": [2]}))
    wheel = graph.aspect("Mill", "Wheel").id
    job = graph.build(write_page(page, "Mill", {"Stones": [1], "Wheel": [3]}))
    assert (job.counts.updated, job.counts.embedded) == (1, 1)
    assert paths(graph, "Mill") == ["Stones", "Wheel"]
    assert graph.aspect("Mill", "Wheel").id == wheel
    assert ids(graph.search("x", aspect="Wheel")) == [image_id(3)]
    assert ids(graph.search("x", aspect="Stones")) == [image_id(1)]
    assert stored_files(tmp_path / "graph") == {image_id(1), image_id(3)}
    assert graph.check().ok


def test_build_order_does_not_matter(tmp_path, tiny):
    pages = [
        write_page(tmp_path / "p/1.html", "Mill", {"Old": [1]}, item="Q7", redirect="Grinder"),
        write_page(tmp_path / "p/2.html", "Mill", {"New": [2]}, revision=2, redirect="Watermill"),
        write_page(tmp_path / "p/3.html", "Moulin", {"Roue": [3]}, item="Q7", language="fr"),
    ]
    results = []
    for number, order in enumerate(itertools.permutations(pages)):
        with aspectkg.open_graph(tmp_path / str(number), create=True, settings=tiny) as graph:
            for page in order:
                graph.build(page)
            assert graph.check().ok
            results.append((contents(graph), searchable(graph)))
    assert all(result == results[0] for result in results)
    (mill,) = results[0][0].values()
    assert (mill["entity"]["id"], mill["entity"]["name"]) == ("Q7", "Mill")
    assert mill["entity"]["aliases"] == ["Grinder", "Moulin", "Watermill"]
    assert [aspect["path"] for aspect in mill["aspects"]] == [["New"], ["Roue"]]


def test_an_ambiguous_name_lists_its_candidates(graph, tmp_path):
    write_page(tmp_path / "p/en.html", "Gift", {"": []}, item="Q1")
    write_page(tmp_path / "p/de.html", "Gift", {"": []}, item="Q2", language="de")
    write_page(tmp_path / "p/a.html", "Red meat", {"": []})
    write_page(tmp_path / "p/b.html", "Red Meat", {"": []})
    graph.build(tmp_path / "p")
    with pytest.raises(errors.AmbiguousNameError) as caught:
        graph.entity("Gift")
    assert caught.value.candidates == ["Q1", "Q2"]
    assert graph.entity("q2").language == "de"
    assert graph.entity("Red_Meat").name == "Red Meat"


def test_repeated_headings_and_slashes_are_addressable(graph, tmp_path):
    sections = {"AC/DC": [1], "AC": [], "AC>DC": [2], "Use": [3], "Use ": [4], "Use>In/out": [5]}
    graph.build(write_page(tmp_path / "p/a.html", "Power", sections))
    for name, seeds in [
        (r"AC\/DC", [1]),
        (["AC/DC"], [1]),
        ("AC/DC", [2]),
        ("Use", [3]),
        ("use (2)", [4, 5]),
        ("Use (2)/In/out", [5]),
    ]:
        assert set(ids(graph.images("Power", name))) == set(map(image_id, seeds))


def test_a_heading_under_two_parents_is_ambiguous(graph, tmp_path):
    sections = {"North": [], "North>Rivers": [], "South": [], "South>Rivers": []}
    graph.build(write_page(tmp_path / "p/a.html", "Land", sections))
    with pytest.raises(errors.AmbiguousNameError, match="North/Rivers, South/Rivers"):
        graph.images("Land", "Rivers")


def test_bad_items_are_reported_and_the_rest_is_built(graph, tmp_path):
    page = write_page(tmp_path / "p/a.html", "Mill", {"Wheel": [1, 2, 3]})
    (page.parent / "2.png").write_bytes(b"not a picture")
    (page.parent / "3.png").unlink()
    for _ in range(2):
        job = graph.build([tmp_path / "absent.html", page])
        assert sorted((p.kind, p.reason) for p in job.problems) == [
            ("image", "broken"),
            ("image", "missing"),
            ("source", "missing"),
        ]
        assert (job.status, job.ok) == ("done", False)
        assert ids(graph.images("Mill")) == [image_id(1)]
        assert stored_files(tmp_path / "graph") == {image_id(1)}


def test_values_that_no_database_takes_cost_one_item(graph, tmp_path):
    write_page(tmp_path / "p/a.html", "Mill", {"": [1]}, revision=10**30)
    (tmp_path / "p" / "caf\udce9.html").write_text("")
    write_page(tmp_path / "p/z.html", "Weir", {"": [2]})
    assert graph.build(tmp_path / "p").status == "done"
    assert ids(graph.images("Weir")) == [image_id(2)]


def test_a_copy_without_its_files_erases_no_picture(graph, tmp_path):
    page = write_page(tmp_path / "p/a.html", "Mill", {"Wheel": [1]})
    graph.build(page)
    (page.parent / "1.png").unlink()
    assert graph.build(page).counts.unchanged == 1
    assert ids(graph.images("Mill")) == [image_id(1)]


def test_two_picture_lists_add_to_one_aspect(graph, tmp_path):
    write_records(tmp_path / "r/unused.jsonl", seeds=[1, 2])
    for seed in (1, 2):
        listed = tmp_path / "r" / f"{seed}.csv"
        listed.write_text(f"entity,aspect,image,caption\nMill,Wheel,{seed}.png,\n")
        graph.build(listed)
    assert [(a.path, a.image_count) for a in graph.aspects("mill").aspects] == [(["Wheel"], 2)]


@pytest.mark.parametrize("order", [1, -1])
def test_records_without_ids_join_the_entity_of_their_name(graph, tmp_path, order):
    aspect = {"name": "Wheel", "images": ["2.png"]}
    sources = [
        write_page(tmp_path / "p/a.html", "Mill", {"Wheel": [1]}, item="Q7"),
        write_records(tmp_path / "r/a.jsonl", {"name": "mill", "aspects": [aspect]}, seeds=[2]),
        write_records(tmp_path / "r/b.jsonl", {"name": "Mill", "aspects": [{"name": "Roof"}]}),
    ]
    graph.build(sources[::order])
    assert graph.build(sources).counts.unchanged == 3
    assert graph.build(sources[1].rename(tmp_path / "r/moved.jsonl")).counts.unchanged == 1
    assert searchable(graph) == {"Q7": sorted([image_id(1), image_id(2)])}
    assert sorted(paths(graph, "Mill")) == ["Roof", "Wheel"]
    assert len(graph.entity("Mill").articles) == 3


@pytest.mark.parametrize("order", [1, -1])
def test_ids_keep_records_apart(graph, tmp_path, order):
    records = [
        {"name": "Mercury", "text": "A god."},
        {"name": "Mercury", "id": 1, "text": "A metal."},
    ]
    first = write_records(tmp_path / "a.jsonl", *records[::order])
    second = write_records(tmp_path / "b.jsonl", {"name": "Oak", "id": 1, "text": "A tree."})
    for _ in range(2):
        (problem,) = graph.build([first, second]).problems
        assert "belongs to 'Mercury'" in problem.message
        assert [graph.entity(e.id).text for e in graph.iter_entities()] == ["A metal.", "A god."]


def test_filters_must_hold_for_one_link(graph, tmp_path):
    def record(name, licence):
        return {"name": name, "images": [{"path": "1.png", "licence": licence}]}

    records = record("Mill", "CC BY-SA 4.0"), record("Weir", "CC BY 4.0")
    job = graph.build(write_records(tmp_path / "r/a.jsonl", *records, seeds=[1]))
    assert job.counts.embedded == 1
    assert graph.search("x", entity="Mill", licences="cc-by").images == []
    (found,) = graph.search("x", licences="cc-by").images
    assert (found.licence, [link.entity_name for link in found.links]) == ("CC BY 4.0", ["Weir"])


def test_remove_deletes_what_only_that_entity_used(graph, tmp_path):
    write_page(tmp_path / "p/a.html", "Mill", {"": [1, 2]})
    write_page(tmp_path / "p/b.html", "Weir", {"": [2]})
    graph.build(tmp_path / "p")
    assert graph.remove("mill").images == 1
    assert [entity.name for entity in graph.iter_entities()] == ["Weir"]
    assert ids(graph.search("x")) == [image_id(2)]
    assert stored_files(tmp_path / "graph") == {image_id(2)}
    assert graph.check().ok


def test_decisions_outlive_rebuilds(graph, tmp_path):
    page = tmp_path / "p" / "mill.html"
    graph.build(write_page(page, "Mill", {"Parts": [1], "Roof": [2]}))
    graph.review("Mill", image_id(1), "rejected", "Parts")
    graph.review("Mill", image_id(2), "accepted", "Roof")
    # The article moves one picture down, drops the other with its section, and gains an id.
    graph.build(write_page(page, "Mill", {"Parts": [], "Parts>Wheel": [1]}, revision=2, item="Q7"))
    (kept,) = graph.images("Q7", "Roof").images
    assert (kept.id, kept.caption, kept.links[0].origin) == (image_id(2), "Picture 2", "person")
    assert searchable(graph) == {"Q7": [image_id(2)]}
    graph.review("Mill", image_id(1), None, "Parts")
    assert ids(graph.search("x", entity="Mill", aspect="Wheel")) == [image_id(1)]
    assert graph.check().ok


def test_a_cancelled_build_keeps_whole_entities(graph, tmp_path):
    records = [{"name": f"Thing {n}", "text": "A thing."} for n in range(20_000)]
    job = graph.build(
        write_records(tmp_path / "r/a.jsonl", *records),
        on_progress=lambda job: job.counts.added and graph.cancel(job.id),
    )
    assert (job.status, job.ok) == ("cancelled", False)
    assert graph.check().ok
    assert 0 < graph.entities().total < len(records)


@needs_data
@pytest.mark.parametrize(("name", "articles"), [("markups", 229), ("section-links", 250)])
def test_real_pages_load(graph, name, articles):
    job = graph.build(wikipedia(name), offline=True)
    assert {item.kind for item in job.problems} == {"image"}
    assert sum(job.counts.model_dump(exclude={"problem", "embedded"}).values()) == articles


@needs_data
def test_real_articles_answer_a_search_for_cameras(tmp_path):
    with aspectkg.open_graph(tmp_path, create=True) as graph:
        assert graph.build(wikipedia("with-images"), offline=True).ok
        assert graph.entities().total > 130
        assert graph.entity("ray_charles").image_id
        owners = {image.links[0].entity_name for image in graph.search("a camera").images}
    assert owners <= {"List of Sony Cyber-shot cameras", "F-number", "Flash (photography)", "Sony"}
