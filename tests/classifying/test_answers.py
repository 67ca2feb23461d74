import gzip
from itertools import permutations

import pytest

from aspectkg.classifying import Described, Scheme, classify_all
from aspectkg.errors import InvalidInputError, NotFoundError, TooLargeError
from benchmarks.classify import SILK, THESAURUS
from tests.classifying.pottery import BASE, EXPECTED, LABELS, TEXTS, best
from tests.support import needs_data


def changed(scheme, **changes):
    return scheme.model_copy(update=changes)


def test_every_interface_answers_explains_and_abstains(sample_graph, thesaurus):
    knowledge = sample_graph.index_knowledge(thesaurus=thesaurus)
    scheme = Scheme(labels=LABELS, knowledge=knowledge)
    answers = sample_graph.classify(TEXTS, scheme)
    assert best(answers) == EXPECTED
    (tiles,) = answers[1].predictions
    assert (tiles.uri, tiles.evidence[0].words) == (f"{BASE}earthenware", "Delftware")
    assert tiles.evidence[0].path[::2] == ["Delftware", "Tin-glazed ware", "Earthenware"]
    with pytest.raises(NotFoundError, match="Index it again"):
        sample_graph.classify(TEXTS, changed(scheme, knowledge=["thesaurus-" + "0" * 16]))
    with pytest.raises(TooLargeError):
        sample_graph.classify_batch(scheme, [Described()] * 257)
    with pytest.raises(InvalidInputError, match="twice"):
        sample_graph.classify(TEXTS, ["glass", "Glass"])


@pytest.mark.parametrize("method", ["combined", "paper"])
def test_the_encoder_alone_knows_synonyms_and_other_languages(blank, method):
    texts = ["A sleeping puppy", "Ein Pferd auf der Weide", "", "Inv. 1921/44"]
    scheme = Scheme(labels=["dog", "horse", "ship"], method=method)
    assert best(blank.classify(texts, scheme)) == ["dog", "horse", "", ""]


@pytest.mark.parametrize("method", ["combined", "paper"])
def test_the_order_of_the_labels_decides_nothing(blank, scheme, method):
    texts = [*TEXTS, "", "porcelain and glass"]
    first, *others = (
        blank.classify(texts, changed(scheme, labels=list(order), best_guess=True, method=method))
        for order in permutations(LABELS)
    )
    assert all(other == first for other in others)


def test_a_denied_name_does_not_speak_for_its_label(blank):
    texts = ["Not gold but silver", "not made of gold", "No gold rim. A gold lid.", "no gold on it"]
    labels = ["gold", "silver", "bronze"]
    assert best(blank.classify(texts, labels)) == ["silver", "", "gold", ""]
    guessing = Scheme(labels=labels[:2], best_guess=True)
    assert best(blank.classify(["without gold"], guessing)) == ["silver"]


def test_a_tie_is_no_answer_or_several(blank):
    scheme = Scheme(labels=LABELS, method="paper", hops=0)
    assert best(blank.classify(["porcelain and glass"], scheme)) == [""]
    for method in ("paper", "combined"):
        asked = changed(scheme, several=True, method=method)
        (both,) = blank.classify(["porcelain and glass"], asked)
        assert {one.label for one in both.predictions} == {"porcelain", "glass"}


@pytest.mark.parametrize("common", LABELS)
def test_a_guess_follows_the_other_answers_and_says_so(blank, scheme, common):
    texts = ["", *(f"{common} {thing}" for thing in ("cup", "jug", "bowl", "vase"))]
    (guess,) = blank.classify(texts, changed(scheme, best_guess=True))[0].predictions
    assert (guess.label, guess.guessed, guess.evidence[0].source) == (common, True, "prior")


def test_a_repeated_text_is_asked_about_once(blank, scheme):
    asked = []

    def classify(scheme, records):
        asked.extend(records)
        return blank.classify_batch(scheme, records)

    answers = classify_all(classify, scheme, [Described(texts=[text]) for text in TEXTS * 300])
    assert (best(answers), len(asked)) == (EXPECTED * 300, len(TEXTS))


def test_a_picture_speaks_where_the_text_does_not(blank):
    from io import BytesIO

    from PIL import Image
    from skimage import data

    files = [BytesIO(), BytesIO()]
    for file, pixels in zip(files, (data.chelsea(), data.rocket()), strict=True):
        Image.fromarray(pixels).save(file, "JPEG")
    vectors = blank.embed([file.getvalue() for file in files]).vectors
    records = [Described(texts=["Inv. 7"], image_vectors=[vector.tolist()]) for vector in vectors]
    answers = blank.classify(records, ["cat", "rocket", "teapot"])
    assert best(answers) == ["cat", "rocket"]
    assert answers[0].predictions[0].evidence[0].source == "image"
    assert best(blank.classify(records, ["violin", "banana"])) == ["", ""]
    with pytest.raises(InvalidInputError, match="512 numbers"):
        blank.classify([Described(image_vectors=[[1.0]])], ["cat", "rocket"])


def test_the_papers_scores_are_cosines_within_so_many_hops(blank, tmp_path):
    edges = [("kiln/n", "clay"), ("fire_brick", "kiln"), ("smoke", "fire_brick"), ("sand", "glass")]
    lines = [f'/a/x\t/r/RelatedTo\t/c/en/{a}\t/c/en/{b}\t{{"weight": 1}}' for a, b in edges]
    lines += ['/a/x\t/r/RelatedTo\t/c/fr/pain\t/c/fr/glass\t{"weight": 1}', "damaged"]
    lines += ["paper\tMadeOf\tglass\t1", "paper\tMadeOf\tglass\t-1", "lens\tMadeOf\tglass\t0.5"]
    (tmp_path / "net.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    vectors = {"clay": "1 0", "glass": "0 1", "fire_brick": "0.8 0.6", "smoke": "1 0"}
    vectors |= dict.fromkeys(["sand", "paper", "pain", "lens"], "0 1")
    listed = "".join(f"/c/en/{word} {numbers}\n" for word, numbers in vectors.items())
    (tmp_path / "vectors.txt").write_text(f"8 2\n{listed}/c/fr/fire_brick 0 1\n")
    files = {"conceptnet": tmp_path / "net.csv.gz", "numberbatch": tmp_path / "vectors.txt"}
    scheme = Scheme(
        labels=["clay", "glass"], knowledge=blank.index_knowledge(**files), method="paper"
    )
    texts = ["Fire bricks", "smoke", "paper", "pain", "a lens"]
    answers = blank.classify(texts, scheme)
    assert best(answers) == ["clay", "", "", "", "glass"]
    (found,) = answers[0].predictions[0].evidence
    assert (found.weight, found.path[::2]) == (0.8, ["fire brick", "kiln", "clay"])
    assert best(blank.classify(texts[:2], changed(scheme, hops=3))) == ["clay", "clay"]
    assert best(blank.classify(texts[:2], changed(scheme, hops=1))) == ["", ""]


def test_wordnet_gives_kinds_of_a_label(blank, tmp_path):
    (tmp_path / "data.noun").write_text(
        "00000001 06 n 01 glass 0 000 | a brittle transparent solid\n"
        "00000002 06 n 01 Pyrex 0 001 @ 00000001 n 0000 | a borosilicate glass\n"
    )
    (tmp_path / "index.noun").write_text("glass n 1 0 1 0 00000001\npyrex n 1 0 1 0 00000002\n")
    scheme = Scheme(labels=LABELS, knowledge=blank.index_knowledge(wordnet=tmp_path))
    (found,) = blank.classify(["A Pyrex dish"], scheme)[0].predictions
    assert str(found.evidence[0]) == "Pyrex (wordnet: Pyrex > hypernym > glass)"


def test_knowledge_is_read_once_wherever_it_lies(blank, scheme, thesaurus, tmp_path, monkeypatch):
    monkeypatch.delattr("aspectkg_enrichment.attributes.library.read_thesaurus")
    (tmp_path / "copy.ttl").write_bytes(thesaurus.read_bytes())
    assert blank.index_knowledge(thesaurus=tmp_path / "copy.ttl") == scheme.knowledge


@pytest.mark.parametrize("kind", ["conceptnet", "numberbatch", "wordnet"])
def test_a_file_of_another_kind_is_refused(blank, thesaurus, kind):
    with pytest.raises(InvalidInputError, match=r"has nothing in the format|can't be read"):
        blank.index_knowledge(**{kind: thesaurus})


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [("conceptnet", "a\tIsA\tb\t2", "c\tIsA\td\t1,5"), ("numberbatch", "a 1 0", "b 0,5 0,1")],
)
def test_knowledge_is_not_read_in_part(blank, tmp_path, kind, good, bad):
    (file := tmp_path / "a.txt").write_text("\n".join([good, bad, bad, bad]))
    with pytest.raises(InvalidInputError, match=r"3 lines of a\.txt can't be read, such as line 4"):
        blank.index_knowledge(**{kind: file})


@needs_data
def test_museum_boilerplate_gets_no_answer(blank):
    texts = ["conserva 1 voraviu", "conserva els 2 voravius", "Edad Moderna", "Unique"]
    knowledge = blank.index_knowledge(thesaurus=THESAURUS)
    for labels in ("oro plata vegetal", "flor geometría planta", "bordado damasco raso tafetán"):
        scheme = Scheme(labels=labels.split(), language="es", knowledge=knowledge)
        assert best(blank.classify(texts, scheme)) == [""] * len(texts)
    real = blank.index_knowledge(conceptnet=SILK / "conceptnet" / "conceptnet5_format_sample.csv")
    scheme = Scheme(labels=["test", "gold"], knowledge=real, method="paper")
    assert best(blank.classify(["a quiz"], scheme)) == ["test"]
