"""eal-dataset-2020 files, training and evaluation."""

import random

import ir_measures
import numpy as np
import pytest

import aspectkg
from aspectkg import errors
from aspectkg.eal_dataset import Example
from aspectkg_eal.word2vec import read_word_vectors
from tests.graph.support import write_records
from tests.linking.support import TOPICS, example, labelled, prose, write_examples
from tests.support import run, run_json


def test_records_are_ranked_into_a_run_without_a_graph(tmp_path):
    records = [example(n, "Old Town", topic) for n, topic in enumerate(TOPICS)]
    file = write_examples(tmp_path / "a.jsonl.gz", [records[0], "{broken", {"id": 1}, *records[1:]])
    result = run_json("link", "--dataset", file, "--run", "out.run", cwd=tmp_path)
    assert (result["ranked"], len(result["problems"])) == (4, 2)
    truth = {f"q{n}": {f"enwiki:Old%20Town/{topic}": 1} for n, topic in enumerate(TOPICS)}
    ranked = list(ir_measures.read_trec_run(str(tmp_path / "out.run")))
    assert len(ranked) == 16
    assert ir_measures.calc_aggregate([ir_measures.AP], truth, ranked)[ir_measures.AP] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl.gz", "out.run"]


def test_records_are_ranked_through_every_interface(sample_graph):
    good, empty = Example(**example(1, "Town", "Sport")), Example(**example(2, "Town", "Food"))
    empty.context.sentence.content = empty.context.paragraph.content = ""
    ranking, failure = sample_graph.rank([good, empty])
    assert (ranking.aspects[0].id, failure.error.code) == ("enwiki:Town/Sport", "invalid_input")


def test_a_record_with_too_many_candidates_fails_alone(sample_graph):
    good, many, long = (Example(**example(n, "Town", "Sport")) for n in range(3))
    many.candidate_aspects *= 251
    long.candidate_aspects[0].aspect_content.content = "a" * 2_500_001
    ranking, *failures = sample_graph.rank([good, many, long])
    assert ranking.aspects[0].id == "enwiki:Town/Sport"
    assert [failure.error.code for failure in failures] == ["too_large"] * 2


def test_a_record_is_ranked_by_its_own_candidates_and_not_an_earlier_ones(sample_graph):
    first, second = (Example(**example(1, "Town", "Sport")) for _ in range(2))
    food, sport, *_ = second.candidate_aspects
    food.aspect_name, sport.aspect_name = sport.aspect_name, food.aspect_name
    food.aspect_content, sport.aspect_content = sport.aspect_content, food.aspect_content
    best = [sample_graph.rank([record])[0].aspects[0].id for record in (first, second)]
    assert best == ["enwiki:Town/Sport", "enwiki:Town/Food"]


def test_short_lines_of_a_record_become_subsections():
    record = example(1, "Town", "Food")
    text = prose("Food", random.Random(0))
    content = f"Food\n{text}\nBread\n\n{text}\nrye\nwheat"
    start = content.index("rye")
    links = [{"entity_name": "Rye", "start": start, "end": start + 3}]
    record["candidate_aspects"][0]["aspect_content"] = {"content": content, "entities": links}
    food, bread = Example(**record).article().sections[1:3]
    assert (food.path, food.text, bread.path) == (["Food"], text, ["Food", "Bread"])
    assert [bread.text[link.start : link.end] for link in bread.links] == ["rye"]


@pytest.mark.parametrize("learner", ["softmax", "coordinate-ascent", "lambdamart"])
def test_a_model_is_adopted_only_if_it_wins(tmp_path, learner):
    # Whatever the context, these editors mean the last aspect, which the default can't know.
    odd = write_examples(tmp_path / "odd.jsonl", labelled(200, lambda _: "Transport"))
    asked = [Example(**example(999, "Elsewhere", "Food"))]
    with aspectkg.open_graph(tmp_path / "g", create=True) as graph:
        usual = write_examples(tmp_path / "usual.jsonl", labelled(200))
        assert graph.train(usual, learners=[learner]).report.adopted is False
        assert graph.rank(asked)[0].aspects[0].id.endswith("Food")
        assert graph.train(odd, learners=[learner]).report.adopted
    with aspectkg.open_graph(tmp_path / "g") as graph:
        assert graph.rank(asked)[0].aspects[0].id.endswith("Transport")
        graph.build(write_examples(tmp_path / "one.jsonl", labelled(1)))
        assert graph.link("Town 0", "Please reset your password.").no_aspect
        assert graph.check(repair=True).problems == []


def test_too_few_examples_are_refused(own_folder):
    with (
        aspectkg.open_graph(own_folder) as graph,
        pytest.raises(errors.InvalidInputError, match="30"),
    ):
        graph.train()


def test_examples_are_mined_from_links_and_paragraphs(tmp_path):
    chance = random.Random(0)
    (tmp_path / "p").mkdir()
    for town in range(8):
        body = ""
        for topic in TOPICS:
            href = f"/wiki/Town_{(town + 1) % 8}#{topic}"
            body += f'<h2 id="{topic}">{topic}</h2><p>{prose(topic, chance)}</p>'
            body += f'<p>{prose(topic, chance)} See <a href="{href}">its {topic}</a>.</p>'
        page = f'<h1 id="firstHeading">Town {town}</h1><div id="mw-content-text">{body}</div>'
        (tmp_path / "p" / f"{town}.html").write_text(page)
    run("build", "p", cwd=tmp_path)
    tables = run_json("evaluate", cwd=tmp_path)["report"]["tables"]
    assert tables[0]["title"] == "32 section links, 8 entities"
    assert "held-back paragraphs" in tables[2]["title"]
    scores = {row["method"]: row["P@1"] for row in tables[0]["rows"]}
    assert (scores["chance"], scores["softmax: mention and paragraph"]) == (0.25, 1)
    assert "30 held-back examples" in run("train", "--out", "m.json", cwd=tmp_path).stdout
    assert "with_mention" in (tmp_path / "m.json").read_text()


def test_the_papers_table_on_records_joined_to_a_graph(tmp_path, sample):
    records = labelled(80)
    known = write_examples(tmp_path / "known.jsonl", records[:48])
    pictures = {"Food": "coffee.png", "Sport": "grass.png", "Transport": "rocket.jpg"}
    for file in pictures.values():
        (tmp_path / file).write_bytes((sample.parent / file).read_bytes())
    aspects = [{"name": topic, "images": [file]} for topic, file in pictures.items()]
    towns = write_records(
        tmp_path / "r.jsonl", *({"name": f"Town {n}", "aspects": aspects} for n in range(6))
    )
    with aspectkg.open_graph(tmp_path / "g", create=True) as graph:
        assert graph.build(known).counts.added == 6
        graph.build(towns)
        report = graph.evaluate(write_examples(tmp_path / "all.jsonl", records)).report
    assert "6 of the 10 entities read, and 24 of their 24 aspects" in report.notes[0]
    methods, counts = report.tables
    scores = {row["method"]: row["MAP"] for row in methods.rows}
    assert scores["the paper's 7: sentence"] > scores["the image feature alone"] > scores["chance"]
    assert [row["text features"] for row in counts.rows] == list(range(1, 8))
    assert all(0 <= row["p"] <= 1 and "with images" in row for row in counts.rows)


def test_word2vec_files_in_text_and_binary(tmp_path):
    vectors = {"Café": [3, 4], "café": [1, 0], "tea": [0, 2]}
    text = "".join(f"{word} {x} {y}\r\n" for word, (x, y) in vectors.items())
    (tmp_path / "v.txt").write_text(f"3 2\n{text}")
    packed = (w.encode() + b" " + np.array(v, "<f4").tobytes() + b"\n" for w, v in vectors.items())
    (tmp_path / "v.bin").write_bytes(b"3 2\n" + b"".join(packed))
    for name in ("v.txt", "v.bin"):
        table = read_word_vectors(tmp_path / name, ["tea", "absent", "café"])
        np.testing.assert_allclose(table, [[0, 1], [0, 0], [0.6, 0.8]], atol=1e-6)
    (tmp_path / "v.txt").write_text(text)
    with pytest.raises(errors.InvalidInputError, match="first line must give"):
        read_word_vectors(tmp_path / "v.txt", [])
    (tmp_path / "v.txt").write_text(f"4 2\n{text}")
    with pytest.raises(errors.InvalidInputError, match="3 of 4"):
        read_word_vectors(tmp_path / "v.txt", [])
