"""With the default models, in this process and through a server."""

import time

import httpx
import pytest

import aspectkg
from aspectkg import errors
from aspectkg.linking import AnnotateRequest, Failure, LinkRequest
from aspectkg.settings import Settings
from tests.graph.support import write_records
from tests.support import run, run_json, serving

CREW = "The crew spent months practising in a pool before the mission."
LAUNCH = "Strong winds delayed the booster's lift-off."
UNRELATED = "The central bank raised interest rates by half a point on Thursday."


@pytest.mark.parametrize(
    ("entity", "text", "path", "caption"),
    [
        ("Spaceflight", CREW, ["Astronauts"], "Collins"),
        ("space travel", LAUNCH, ["Launch vehicles"], "Falcon"),
        (
            "Photography",
            "The optician found glaucoma in a picture of her retina.",
            ["Medicine"],
            "eye",
        ),
        (
            "Photography",
            "The biopsy was stained and put under the microscope.",
            ["Medicine"],
            "colon",
        ),
        ("Garden", "We mow every week in summer.", ["Lawns"], "Grass"),
    ],
)
def test_a_sentence_gets_its_aspect_and_pictures(sample_graph, entity, text, path, caption):
    best = sample_graph.link(entity, text).aspects[0]
    assert best.path == path
    assert caption in best.images[0].caption
    assert best.id == sample_graph.aspect(entity, path).id


def test_probabilities_sum_to_one_and_come_with_evidence(sample_graph):
    result = sample_graph.link("Spaceflight", CREW)
    shares = [aspect.probability for aspect in result.aspects]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) + result.no_aspect_probability == pytest.approx(1)
    evidence = result.aspects[0].evidence
    assert evidence.passage in sample_graph.aspect("Spaceflight", evidence.path).text
    assert evidence.contributions["aspect_meaning"] > 0


def test_the_deepest_fitting_aspect(sample_graph):
    text = "Diabetes damages the blood vessels of the retina."
    best = sample_graph.link("Photography", text, depth="deepest").aspects[0]
    assert (best.path, len(best.images)) == (["Medicine", "The eye"], 1)


def test_an_aspect_needs_no_images(sample_graph):
    best = sample_graph.link("Cat", "Feed them meat in small portions.").aspects[0]
    assert (best.path, best.images) == (["Diet"], [])


def test_a_text_that_fits_no_aspect_says_so(sample_graph):
    result = sample_graph.link("Cat", UNRELATED)
    assert (result.no_aspect, result.aspects) == (True, [])
    assert len(sample_graph.link("Cat", UNRELATED, best_guess=True).aspects) == 2


def test_the_mention_decides_between_two_topics(sample_graph):
    text = "Both the rocket and the astronauts were ready on the morning of the flight."
    for mention, heading in (("the rocket", "Launch vehicles"), ("the astronauts", "Astronauts")):
        assert sample_graph.link("Spaceflight", text, mention=mention).aspects[0].path == [heading]


@pytest.mark.parametrize("mention", ["Spaceflight", "it"])
def test_a_mention_that_only_names_the_entity_changes_nothing(sample_graph, mention):
    text = "Spaceflight is hard on the body, as it thins the bones."
    assert sample_graph.link("Spaceflight", text, mention=mention) == sample_graph.link(
        "Spaceflight", text
    )


def test_wrapped_lines_give_the_same_answer(sample_graph):
    text = (
        "After three delays on the pad, the rocket that carried Eileen Collins lifted off at dawn."
    )
    whole, wrapped = (
        sample_graph.link("Spaceflight", given, mention="Eileen Collins").aspects[0].probability
        for given in (text, text.replace("Eileen ", "Eileen\n"))
    )
    assert wrapped == pytest.approx(whole)


def test_the_end_of_a_long_text_counts(sample_graph):
    text = f"{UNRELATED * 4}\n\n" * 30 + f"{LAUNCH} The rocket stayed on its pad. " * 3
    assert sample_graph.link("Spaceflight", text).aspects[0].path == ["Launch vehicles"]


def test_a_bad_request_fails_alone(sample_graph):
    requests = [
        LinkRequest(entity="Spaceflight", text=" \n"),
        LinkRequest(entity="Mars", text=CREW),
        LinkRequest(entity="Spaceflight", text=CREW, mention="absent"),
        LinkRequest(entity="Spaceflight", text="x" * 100_001),
        LinkRequest(entity="Spaceflight", text=CREW),
    ]
    *bad, good = sample_graph.link_many(requests)
    assert [b.error.code for b in bad] == [
        "invalid_input",
        "not_found",
        "invalid_input",
        "too_large",
    ]
    assert good.aspects[0].path == ["Astronauts"]
    with pytest.raises(errors.InvalidInputError, match="empty"):
        sample_graph.link("Cat", "")
    with pytest.raises(errors.TooLargeError, match="batch"):
        sample_graph.link_many(requests[-1:] * 1001)


def test_annotate_gives_offsets_aspects_and_images(sample_graph):
    text = (
        "🚀 Space travel begins with a rocket burning fuel on its launch pad.\n\n"
        "Unrelated: house cats see well at dusk, and feel with their whiskers."
    )
    mentions = sample_graph.annotate(text).mentions
    assert [(text[m.start : m.end], m.entity_name, m.aspect.path) for m in mentions] == [
        ("Space travel", "Spaceflight", ["Launch vehicles"]),
        ("house cats", "Cat", ["Senses"]),
    ]
    assert "tabby" in mentions[1].images[0].caption


def test_annotate_leaves_ordinary_words_alone(sample_graph):
    texts = ["Use cat to print the log file, then pipe it to grep.", "A catalogue.", ""]
    *clean, empty = sample_graph.annotate_many([AnnotateRequest(text=text) for text in texts])
    assert [result.mentions for result in clean] == [[], []]
    assert isinstance(empty, Failure)


def test_context_settles_an_ambiguous_name_and_changes_are_seen(tmp_path):
    def record(name, *aspects):
        return {"name": name, "aspects": [{"name": n, "text": text} for n, text in aspects]}

    planet = record("Mercury (planet)", ("Orbit", "The planet circles the Sun in 88 days."))
    metal = record("Mercury (element)", ("Toxicity", "The liquid metal poisons fish and people."))
    file = write_records(tmp_path / "a.jsonl", planet, metal)
    with aspectkg.open_graph(tmp_path / "g", create=True) as graph:
        graph.build(file)
        poison = "Fish from the bay are poisoned by mercury, a toxic liquid metal."
        for text, name in (
            ("Mercury is the planet nearest the Sun.", "planet"),
            (poison, "element"),
        ):
            assert [m.entity_name for m in graph.annotate(text).mentions] == [f"Mercury ({name})"]
        metal["aspects"][0]["name"] = "Dangers"
        graph.build(write_records(file, planet, metal))
        assert graph.annotate(poison).mentions[0].aspect.path == ["Dangers"]
        graph.remove("Mercury (element)")
        assert graph.annotate(poison).mentions == []
    assert len(list(tmp_path.glob("g/blobs/derived/*/*"))) == 1


def test_an_entity_without_aspects_and_a_rejected_image(own_folder, tmp_path):
    with aspectkg.open_graph(own_folder) as graph:
        graph.build(write_records(tmp_path / "a.jsonl", {"name": "Stub", "text": "A stub."}))
        assert graph.link("Stub", "A stub.", best_guess=True).no_aspect
        (image,) = graph.link("Spaceflight", CREW).aspects[0].images
        graph.review("Spaceflight", image.id, "rejected")
        assert graph.link("Spaceflight", CREW).aspects[0].images == []


def test_other_languages_with_a_multilingual_encoder(tmp_path):
    def article(language, *aspects):
        listed = [{"name": name, "text": text} for name, text in aspects]
        return {"id": "Q9", "name": "Island", "language": language, "aspects": listed}

    file = write_records(
        tmp_path / "a.jsonl",
        article(
            "de", ("Klima", "Die Winter sind kalt und nass."), ("Küche", "Man isst viel Fisch.")
        ),
        article("zh", ("气候", "冬天寒冷多雨。"), ("饮食", "居民经常吃鱼和面包。")),
    )
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    with aspectkg.open_graph(
        tmp_path / "g", create=True, settings=Settings(text_model=model)
    ) as graph:
        graph.build(file)
        assert graph.index().counts.prepared == 1
    with aspectkg.open_graph(tmp_path / "g") as graph:
        for text, heading in [
            ("Im Januar schneit und friert es oft.", "Klima"),
            ("居民的晚餐是烤鱼。", "饮食"),
            ("Le dîner se compose de saumon et de morue.", "Küche"),
        ]:
            assert graph.link("Q9", text).aspects[0].path == [heading]


def test_a_server_prepares_entities_while_idle(own_folder):
    with serving(own_folder):
        while len(list(own_folder.glob("blobs/derived/*/*.npz"))) < 5:
            time.sleep(0.1)
    assert run_json("index", "--graph", own_folder)["counts"]["prepared"] == 0


def test_the_commands(server, tmp_path):
    (best, *_) = run_json("link", "spaceflight", CREW, "--graph", server.folder)["aspects"]
    assert {"path", "probability", "images", "evidence"} <= best.keys()
    assert "fits no aspect" in run("link", "cat", UNRELATED, "--url", server.url).stdout

    text = "Première ligne.\r\n\r\nSpace travel needs crews who train as astronauts."
    (tmp_path / "a.txt").write_bytes(text.encode("utf-8-sig"))
    (found,) = run_json("annotate", "--file", tmp_path / "a.txt", "--url", server.url)["mentions"]
    assert text[found["start"] : found["end"]] == "Space travel"

    batch = write_records(
        tmp_path / "b.jsonl", {"entity": "cat"}, {"entity": "spaceflight", "text": CREW}
    )
    lines = run("link", "--batch", batch, "--url", server.url).stdout.splitlines()
    body = {"requests": [{"text": None}, {"entity": "spaceflight", "text": CREW}]}
    bad, good = httpx.post(f"{server.url}/v1/link/batch", json=body, trust_env=False).json()[
        "results"
    ]
    assert (bad["error"]["code"], good["no_aspect"]) == ("invalid_input", False)
    assert "line 1: text" in lines[0]
    assert "Astronauts" in lines[1]


def test_a_long_list_is_refused_before_its_items_are_checked(server):
    answer = httpx.post(f"{server.url}/v1/link/batch", json={"requests": [{}] * 10_001})
    assert answer.status_code == 413 and "at most 10,000 items" in answer.text
    refused = pytest.raises(errors.TooLargeError, match="at most 10,000 items")
    with aspectkg.open_graph(server.grpc_url) as graph, refused:
        graph.annotate_many([AnnotateRequest(text="")] * 10_001)


def test_a_batch_is_annotated_as_its_texts_are_alone(sample_graph):
    texts = [
        "Space travel begins with a rocket burning fuel on its launch pad.",
        UNRELATED,
        "House cats see well at dusk, and feel with their whiskers.",
    ]

    def found(annotation):
        return [(m.start, m.entity_id, m.aspect and m.aspect.id) for m in annotation.mentions]

    together = sample_graph.annotate_many([AnnotateRequest(text=text) for text in texts])
    assert [*map(found, together)] == [found(sample_graph.annotate(text)) for text in texts]
    assert together[0].mentions and together[2].mentions


def test_an_answer_has_a_limit_on_pictures(own_folder, monkeypatch):
    monkeypatch.setattr("aspectkg_gateway.linking.MAX_IMAGES_PER_ANSWER", 1)
    with aspectkg.open_graph(own_folder) as graph:
        assert graph.link("Spaceflight", CREW, limit=1, images=1).aspects[0].images
        with pytest.raises(errors.TooLargeError, match="at most 1 pictures"):
            graph.link("Spaceflight", CREW)
