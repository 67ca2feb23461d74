"""Each test runs against the graph in this process and against a server."""

import io

import numpy as np
import pytest
from PIL import Image

from aspectkg import errors
from tests.graph.support import ids


def captions(page):
    return [image.caption for image in page.images]


def test_entities_are_paged_in_order_of_name(sample_graph):
    first = sample_graph.entities(limit=3)
    rest = sample_graph.entities(offset=first.next_offset)
    names = [entity.name for entity in first.entities + rest.entities]
    assert names == ["Cat", "Coffee", "Garden", "Photography", "Spaceflight"]
    assert (first.total, rest.next_offset) == (5, None)


def test_entities_are_filtered_by_name_and_type(sample_graph):
    assert [e.name for e in sample_graph.iter_entities("TRAVEL")] == ["Spaceflight"]
    assert [e.name for e in sample_graph.iter_entities(types=["Drink", "place"])] == [
        "Coffee",
        "Garden",
    ]
    assert sample_graph.entities("%").total == 0


@pytest.mark.parametrize("name", ["SPACEFLIGHT", " space_travel ", "records:spaceflight"])
def test_a_name_matches_regardless_of_case_and_underscores(sample_graph, name):
    assert sample_graph.entity(name).name == "Spaceflight"


def test_an_unknown_name_suggests_the_nearest(sample_graph):
    with pytest.raises(errors.NotFoundError, match="Did you mean 'Photography'") as entity:
        sample_graph.aspects("Fotography")
    assert entity.value.candidates == ["Photography"]
    with pytest.raises(errors.NotFoundError, match="Did you mean 'Medicine/Microscopy'"):
        sample_graph.images("Photography", "microscope")


def test_an_aspect_covers_those_beneath_it(sample_graph):
    counts = {tuple(a.path): a.image_count for a in sample_graph.aspects("photography").aspects}
    assert counts[("Medicine",)] == 2
    assert counts[("Medicine", "The eye")] == 1
    page = sample_graph.images("photography", "medicine")
    assert [image.aspects for image in page.images] == [
        [["Medicine", "The eye"]],
        [["Medicine", "Microscopy"]],
    ]


@pytest.mark.parametrize("name", ["Medicine/The eye", "medicine / the_eye", "The Eye"])
def test_an_aspect_has_several_spellings(sample_graph, name):
    aspect = sample_graph.aspect("photography", ["Medicine", "The eye"])
    assert "fundus camera" in aspect.text
    assert sample_graph.aspect("photography", name) == aspect
    assert sample_graph.aspect("photography", aspect.id) == aspect


@pytest.mark.parametrize(
    ("text", "caption"),
    [("a kitten", "cat"), ("a hot drink", "espresso"), ("stars in the night sky", "galaxies")],
)
def test_search_finds_what_the_pixels_show(sample_graph, text, caption):
    assert caption in captions(sample_graph.search(text))[0]


def test_search_by_image_finds_a_smaller_copy(sample_graph):
    rocket = sample_graph.images("Spaceflight", "Launch vehicles").images[0]
    best = sample_graph.search(image=sample_graph.thumbnail(rocket.id, 300)).images[0]
    assert (best.id, best.author, best.licence) == (rocket.id, "SpaceX", "Public domain")


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ({"entity": "garden"}, 3),
        ({"entity": "photography", "aspect": "Medicine"}, 2),
        ({"aspect": "telescopes"}, 1),
        ({"aspect": "Medicine/The eye"}, 1),
        ({"types": "activity"}, 7),
        ({"licences": ["public-domain"]}, 4),
        ({"types": "activity", "licences": "cc0"}, 2),
        ({"licences": "CC BY"}, 0),
    ],
)
def test_filters_apply_inside_the_search(sample_graph, filters, count):
    # The best match overall, the cat, passes none of these.
    assert len(sample_graph.search("a kitten", limit=max(count, 1), **filters).images) == count
    assert len(sample_graph.search("a kitten", limit=50, **filters).images) == count


def test_search_pages_join_up(sample_graph):
    pages = [sample_graph.search("a wall", limit=5, offset=offset) for offset in (0, 5, 10)]
    assert [page.next_offset for page in pages] == [5, 10, None]
    assert [i for page in pages for i in ids(page)] == ids(sample_graph.search("a wall", limit=50))


def test_files_and_thumbnails(sample_graph, sample):
    cat = sample_graph.images("cat").images[0]
    assert sample_graph.image_bytes(cat.id) == (sample.parent / "chelsea.png").read_bytes()
    assert (cat.media_type, cat.width, cat.height) == ("image/png", 451, 300)
    assert Image.open(io.BytesIO(sample_graph.thumbnail(cat.id, 90))).size == (90, 60)


def test_embed_reports_each_file(sample_graph, sample):
    result = sample_graph.embed([b"text", (sample.parent / "coffee.png").read_bytes()])
    assert (result.outcomes[0].code, result.outcomes[1].width) == ("unreadable_image", 600)
    np.testing.assert_allclose(np.linalg.norm(result.vectors, axis=1), [1], atol=1e-3)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda g: g.search("  "), errors.InvalidInputError, "empty"),
        (lambda g: g.search(), errors.InvalidInputError, "either"),
        (lambda g: g.search("a \ud800"), errors.InvalidInputError, "Unicode"),
        (lambda g: g.search("a" * 100_001), errors.TooLargeError, "100,000"),
        (lambda g: g.search(image=b"junk"), errors.UnreadableImageError, "."),
        (lambda g: g.search("a", limit=0), errors.InvalidInputError, "limit"),
        (lambda g: g.search("a", entity="Mars"), errors.NotFoundError, "Mars"),
        (lambda g: g.entities(offset=10**30), errors.InvalidInputError, "offset"),
        (lambda g: g.image_bytes("../graph.db"), errors.NotFoundError, "."),
        (lambda g: g.job("nothing"), errors.NotFoundError, "nothing"),
        (lambda g: g.build([]), errors.InvalidInputError, "source"),
    ],
)
def test_bad_input_names_its_cause(sample_graph, call, error, cause):
    with pytest.raises(error, match=cause):
        call(sample_graph)
