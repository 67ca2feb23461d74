import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectkg.articles import Section, TextLink
from aspectkg.domain import Name
from aspectkg.mining.cases import held_back
from aspectkg.mining.contexts import Paragraphs
from aspectkg.mining.documents import Document
from aspectkg.scoring import calibration_error, folds, rank_metrics
from aspectkg.sentences import chunks
from aspectkg_eal.evaluation import cross_validated
from aspectkg_eal.mentions import NameIndex
from benchmarks import eal2020
from tests.support import needs_data

seeded = settings(derandomize=True, deadline=None, database=None)
texts = st.text(st.sampled_from("aB .!\n\r\t。語İß😀"), max_size=300)


@seeded
@given(texts)
def test_chunks_keep_every_character_and_their_limit(text):
    runs = chunks(text, 10, 40)
    assert all(run[-1][1] - run[0][0] <= 40 for run in runs)
    assert "".join("".join(text[a:b].split()) for run in runs for a, b in run) == "".join(
        text.split()
    )


@seeded
@given(texts, texts)
def test_a_name_is_found_at_its_offsets(before, after):
    index = NameIndex([Name(entity_id="1", name="Saint-Étienne (city)", is_title=True)])
    text = f"{before} SAINT-ÉTIENNE {after}"
    assert [text[slice(*match.span)] for match in index.find(text)] == ["SAINT-ÉTIENNE"]


@seeded
@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.data())
def test_a_mention_gets_its_own_sentence_and_paragraph(sizes, data):
    runs = [[f"Word {p}x{s} is here." for s in range(10 + n)] for p, n in enumerate(sizes)]
    text = "\n".join(map(" ".join, runs))
    run = data.draw(st.sampled_from(runs))
    sentence = data.draw(st.sampled_from(run))
    start = text.index(sentence) + data.draw(st.sampled_from([0, 5, len(sentence) - 1]))
    paragraphs, span = Paragraphs(text), (start, start + 1)
    context = paragraphs.around(span, with_mention=False)
    assert context.sentence == sentence and " ".join(run) in context.paragraph
    assert [c for c in paragraphs.each([span]) if c.sentence != c.paragraph] == [context]


def test_metrics_agree_with_ir_measures():
    chance = np.random.default_rng(0)
    sizes = chance.integers(1, 12, 200)
    starts, scores = np.cumsum(sizes) - sizes, chance.random(sizes.sum())
    true = starts + chance.integers(0, sizes)
    judged = {
        str(query): {str(row): int(row == true[query]) for row in range(start, start + size)}
        for query, (start, size) in enumerate(zip(starts, sizes, strict=True))
    }
    ours = [metric.mean() for metric in rank_metrics(scores, starts, true)]
    assert ours == pytest.approx(eal2020.by_ir_measures(judged, scores))


def test_ties_score_as_chance():
    precision, average = rank_metrics(np.zeros(3), np.array([0]), np.array([2]))
    assert (precision[0], average[0]) == pytest.approx((1 / 3, (1 + 1 / 2 + 1 / 3) / 3))


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    confidence, correct = np.array([0.95, 0.95, 0.5, 0.5]), np.array([1.0, 0, 1, 0])
    assert calibration_error(confidence, correct) == pytest.approx(0.225)


def test_an_entity_lies_in_one_fold():
    entities = [f"Q{number % 23}" for number in range(200)]
    assigned = folds(entities, 5)
    assert len(set(zip(entities, assigned, strict=True))) == 23
    assert set(assigned) == set(range(5))


def test_a_held_back_paragraph_is_never_in_the_text_it_is_scored_against():
    first, repeated = (
        "The wheel turns with the stream all day. " * 5,
        "The roof is thatched with reed from the river. " * 5,
    )
    link = TextLink(target="Axle", start=len(first) + 1, end=len(first) + 5)
    sections = [
        Section(path=[], text=repeated),
        Section(path=["Wheel"], text=f"{first}\naxle", links=[link]),
        Section(path=["Roof"], text=f"{repeated}\nreed"),
    ]
    (case,) = held_back(Document("1", "Mill", "en", sections))
    wheel = case.document.sections[case.section]
    assert (wheel.text, wheel.links[0].start, case.context.paragraph) == ("axle", 0, first.strip())


@needs_data
def test_coordinate_ascent_beats_every_single_feature_on_real_data():
    queries, judged, _ = eal2020.load()
    entities = [next(iter(aspects)).rpartition("/")[0] for aspects in judged.values()]
    assert cross_validated(queries, entities)[1].mean() > 0.74
