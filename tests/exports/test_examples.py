import hashlib

import ir_measures
import pytest

from aspectkg import exports
from aspectkg.errors import InvalidInputError
from tests.exports.support import load_lines
from tests.graph.support import write_page
from tests.support import run_json


def test_every_transport_gives_examples_that_keep_their_answer_back(sample_graph, tmp_path):
    done = exports.write_eal(sample_graph, tmp_path / "e.jsonl")
    records = load_lines(tmp_path / "e.jsonl")
    assert len({record["id"] for record in records}) == done.examples > 0
    for record in records:
        assert record["id"] == hashlib.md5(record["unhashed_id"].encode()).hexdigest()
        (true,) = (
            c for c in record["candidate_aspects"] if c["aspect_id"] == record["true_aspect"]
        )
        paragraph = record["context"]["paragraph"]["content"]
        assert paragraph not in true["aspect_content"]["content"]
        (article,) = sample_graph.sections(true["location"]["page_title"]).articles
        (home,) = (section for section in article.sections if paragraph in section.text)
        assert home.path[0] == true["aspect_name"]


def test_link_ranks_the_export_and_ir_measures_scores_it(server, tmp_path):
    records, ranks = tmp_path / "e.jsonl", tmp_path / "e.run"
    done = run_json("export", "eal", "--out", records, "--url", server.url)
    ranked = run_json("link", "--dataset", records, "--run", ranks, "--url", server.url)
    assert (ranked["ranked"], ranked["problems"]) == (done["examples"], [])
    qrels = list(ir_measures.read_trec_qrels(str(tmp_path / "e.qrels")))
    scored = list(ir_measures.read_trec_run(str(ranks)))
    assert sorted(row[:2] for row in qrels) == sorted(row[:2] for row in scored)
    scores = [found.value for found in ir_measures.iter_calc([ir_measures.AP], qrels, scored)]
    assert len(scores) == done["examples"] and min(scores) > 0

    records.unlink()
    refusal = run_json("export", "eal", "--out", records, "--url", server.url, status=1)
    assert "would replace" in refusal["error"]["message"]


def test_a_link_to_a_section_is_an_example_of_its_top_level_aspect(graph, tmp_path):
    sections = {"": [], "Trade": [], "Past times": [], "Past times>Siege": []}
    target = write_page(tmp_path / "in/a.html", "Port (town)", sections, redirect="Harbour")
    target.write_text(target.read_text().replace("<h3>", '<h3 id="Siege">'))
    source = write_page(tmp_path / "in/b.html", "Navy", {"": [], "Wars": []})
    text = 'A <a href="/wiki/Ship">ship</a> sank. It lost <a href="/wiki/Harbour#Siege">there</a>.'
    source.write_text(source.read_text().replace("About Wars, in revision 1.", text))
    assert graph.build(tmp_path / "in").ok

    exports.write_eal(graph, tmp_path / "e.jsonl", exports.Selection(entities="Harbour"))
    (record,) = load_lines(tmp_path / "e.jsonl")
    context = record["context"]
    assert record["true_aspect"] == "enwiki:Port%20(town)/Past%20times"
    assert "\nSiege\n" in record["candidate_aspects"][1]["aspect_content"]["content"]
    assert context["location"]["section_id"] == ["enwiki:Navy", "Wars"]
    assert "https://en.wikipedia.org/wiki/Navy" in record["source_urls"]
    for part, expected in (
        ("sentence", {"there": True}),
        ("paragraph", {"ship": False, "there": True}),
    ):
        content, mentions = context[part]["content"], context[part]["entities"]
        assert {content[m["start"] : m["end"]]: m["target_mention"] for m in mentions} == expected

    with pytest.raises(InvalidInputError, match="no linking examples"):
        exports.write_eal(graph, tmp_path / "none.jsonl", exports.Selection(entities="Navy"))
    assert not list(tmp_path.glob("none.*"))
