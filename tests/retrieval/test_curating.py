"""Ranking, correcting and assigning, with the default model on the sample's photographs."""

import pytest

import aspectkg
from aspectkg import errors
from aspectkg.articles import Article, Placement, Section
from aspectkg.curating import Assignment
from tests.graph.support import ids, write_page, write_records
from tests.retrieval.support import altered, opened, searched, store
from tests.support import run, run_json


def photo(sample, name):
    return (sample.parent / name).read_bytes()


def paths(graph, image_id, entity="Spaceflight"):
    return [link.path for link in graph.image(image_id).links if link.entity_name == entity]


@pytest.fixture
def noisy(own_folder, sample):
    """Spaceflight, with search results that fit, that don't, and that are in the wrong aspect."""
    with opened(own_folder) as (graph, services):
        put = services.blobs.put_image
        found = {
            name: put(altered(photo(sample, file), crop))
            for name, file, crop in [
                ("rocket", "rocket.jpg", 0.03),
                ("galaxies", "hubble_deep_field.jpg", 0.5),
                ("coffee", "coffee.png", 0),
                ("editor's cat", "chelsea.png", 0),
            ]
        }
        launches = [searched(found[name]) for name in ("rocket", "galaxies", "coffee")]
        launches.append(Placement(file="cat", location="", image_id=found["editor's cat"]))
        sections = [Section(path=[]), Section(path=["Launch vehicles"], images=launches)]
        entity = graph.entity("Spaceflight")
        more = {"site": "records", "language": "en", "part": "more", "entity_id": entity.id}
        store(services, [Article(title=entity.name, sections=sections, **more)])
        yield graph, found


def test_correcting_hides_and_moves_with_reasons_and_can_be_undone(noisy):
    graph, found = noisy
    everything = set(ids(graph.images("Spaceflight", duplicates=True)))
    tried = graph.correct(dry_run=True)
    assert (tried.counts.hidden, tried.counts.moved) == (1, 1)
    assert all(item.message for item in graph.job_items(tried.id).items)
    assert graph.corrections().corrections == []

    assert graph.correct("spaceflight").counts == tried.counts
    assert everything - set(ids(graph.images("Spaceflight", duplicates=True))) == {found["coffee"]}
    assert paths(graph, found["galaxies"]) == [["Science"]]
    assert paths(graph, found["editor's cat"]) == [["Launch vehicles"]]
    assert found["galaxies"] in ids(graph.search("a", entity="Spaceflight", aspect="Science"))
    assert found["coffee"] not in ids(graph.search("a cup of coffee"))
    assert {c.image_id: c.action for c in graph.corrections("Spaceflight").corrections} == {
        found["coffee"]: "hide",
        found["galaxies"]: "move",
    }
    assert graph.check(repair=True).problems == []
    assert graph.thumbnail(found["coffee"])

    assert graph.correct(undo=True).counts.restored == 2
    assert set(ids(graph.images("Spaceflight", duplicates=True))) == everything
    assert paths(graph, found["galaxies"]) == [["Launch vehicles"]]


def test_a_build_corrects_and_a_person_has_the_last_word(noisy, sample):
    graph, found = noisy
    graph.review("Spaceflight", found["galaxies"], "accepted", "Launch vehicles")
    graph.index()  # It rates, but must leave the correcting to the next build.
    counts = graph.build(sample).counts
    assert (counts.hidden, counts.moved) == (1, 0)

    graph.move("Spaceflight", found["coffee"], "Astronauts", "Launch vehicles")
    assert graph.correct().counts.hidden == 0
    assert paths(graph, found["coffee"]) == [["Astronauts"]]
    assert paths(graph, found["galaxies"]) == [["Launch vehicles"]]

    # The editor's rocket stands for its searched crop, and their stray cat comes after it.
    first, *rest = graph.images("Spaceflight", "Launch vehicles").images
    assert (first.links[0].origin, first.duplicates) == ("article", [found["rocket"]])
    assert {image.id for image in rest} == {found["galaxies"], found["editor's cat"]}


def test_an_undo_and_saved_images_follow_an_entity_that_learns_its_id(noisy, sample, tmp_path):
    graph, found = noisy
    graph.correct()
    assert graph.images("Spaceflight", "Science", duplicates=True).images[-1].score > 0.5
    graph.correct(undo=True)
    graph.save_assigned("Spaceflight", sample.parent / "brick.png", best_guess=True)
    graph.build(write_page(tmp_path / "in/a.html", "Spaceflight", {"": []}, item="Q5916"))
    graph.save_assigned("Q5916", sample.parent / "grass.png", best_guess=True)
    images = list(graph.iter_images("Spaceflight"))
    assert sum(image.links[0].origin == "model" for image in images) == 2
    assert found["coffee"] in [image.id for image in images]


def test_free_text_or_a_sentence_ranks_an_entitys_images(sample_graph):
    for text, caption in [
        ("space suit", "Eileen Collins"),
        ("The countdown was stopped minutes before lift-off.", "Falcon 9"),
    ]:
        assert caption in sample_graph.images("Spaceflight", text=text).images[0].caption


def test_assign_names_the_aspect_or_none_and_stores_nothing(sample_graph, sample):
    before = sample_graph.stats()
    files = [altered(photo(sample, name), 0.2) for name in ("astronaut.png", "coffee.png")]
    crew, coffee, broken = sample_graph.assign("Spaceflight", [*files, b"no picture"])
    assert (crew.aspects[0].path, crew.proposed) == (["Astronauts"], False)
    assert coffee == Assignment(aspects=[], no_aspect=True, proposed=False)
    assert broken.error.code == "unreadable_image"
    assert len(sample_graph.assign("Spaceflight", files[1:], best_guess=True)[0].aspects) == 3
    assert sample_graph.stats() == before
    with pytest.raises(errors.NotFoundError, match="give its type"):
        sample_graph.assign("Backyard", files)
    with pytest.raises(errors.InvalidInputError, match="no entity of the type"):
        sample_graph.assign("Backyard", files, types="planet")


def test_saved_images_join_an_entity_with_or_without_an_article(own_folder, sample, tmp_path):
    for name in ("brick.png", "grass.png", "astronaut.png"):
        (tmp_path / name).write_bytes(altered(photo(sample, name), 0.2))
    (tmp_path / "bad.png").write_bytes(b"no picture")
    with aspectkg.open_graph(own_folder) as graph:
        files = [tmp_path / "brick.png", tmp_path / "bad.png"]
        assert graph.save_assigned("Backyard", files, types="place").counts.problem == 1
        graph.save_assigned("Backyard", tmp_path / "grass.png")
        assert [a.path for a in graph.aspects("Backyard").aspects] == [["Walls"], ["Lawns"]]
        assert graph.entity("Backyard").types == ["place"]

        for _ in range(2):
            graph.save_assigned("Spaceflight", tmp_path / "astronaut.png")
        graph.build([sample, write_records(tmp_path / "more/r.jsonl", {"name": "Spaceflight"})])
        crew = graph.images("Spaceflight", "Astronauts", duplicates=True).images
        assert [image.links[0].origin for image in crew] == ["article", "model"]
        assert graph.check().problems == []


def test_the_commands(server, sample):
    rocket, url = sample.parent / "rocket.jpg", ("--url", server.url)
    results = run_json("assign", "Spaceflight", rocket, "gone.jpg", "--limit", 1, *url)["results"]
    assert [(r["file"], [a["path"] for a in r["aspects"]]) for r in results] == [
        (str(rocket), [["Launch vehicles"]]),
        ("gone.jpg", []),
    ]
    assert (
        "Eileen" in run_json("images", "Spaceflight", "orange suit", *url)["images"][0]["caption"]
    )
    assert "Astronauts" in run("images", "Spaceflight", "Astronuats", *url, status=1).stderr
