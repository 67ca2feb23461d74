"""Training and scoring retrieval, on a relation that is planted in the stored vectors."""

import ir_measures
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open

from aspectkg.errors import InvalidInputError
from aspectkg.scoring import list_metrics
from aspectkg.vectors import IMAGES, unit
from tests.graph.support import image_id, write_records
from tests.retrieval.support import opened

LABELS = ["Harbour", "Music and dance", "Old trains", "What people eat there"]
ENTITIES, EACH = 40, 2


def seeds(entity, label):
    return [(entity * len(LABELS) + label) * EACH + n for n in range(EACH)]


def test_the_papers_model_learns_what_clip_misses_and_is_adopted(tmp_path, tiny):
    records = [
        {
            "name": f"Town {entity}",
            "aspects": [
                {"name": label, "images": [{"path": f"{s}.png"} for s in seeds(entity, n)]}
                for n, label in enumerate(LABELS)
            ],
        }
        for entity in range(ENTITIES)
    ]
    count, chance = ENTITIES * len(LABELS) * EACH, np.random.default_rng(0)
    with opened(tmp_path / "graph", tiny) as (graph, services):
        with pytest.raises(InvalidInputError, match="It takes 5 entities"):
            graph.train(task="retrieval")
        graph.build(write_records(tmp_path / "in/r.jsonl", *records, seeds=range(count)))
        # Each label's pictures share a look, which has nothing to do with the label's own vector.
        labels = services.embedder.embed_queries(LABELS)
        looks = chance.normal(size=labels.shape)
        looks = unit(looks - looks @ np.linalg.pinv(labels) @ labels)
        planted = looks[np.arange(count) // EACH % len(LABELS)]
        planted = unit(planted + 0.1 * chance.normal(size=planted.shape)).astype(np.float32)
        space = services.space(IMAGES)
        services.vectors.upsert(space, [image_id(seed) for seed in range(count)], planted)

        rows = {
            row["method"]: row for row in graph.evaluate(task="retrieval").report.tables[0].rows
        }
        assert rows["CLIP on the label"]["MAP"] < rows["chance"]["MAP"] + 0.1
        assert rows["the paper's model"]["MAP"] > 0.9

        before = graph.images("Town 0").images
        assert graph.train(task="retrieval").report.adopted
        assert min(i.score for i in graph.images("Town 0").images) > min(i.score for i in before)
        assert not graph.train(task="retrieval").report.adopted
    (file,) = (tmp_path / "graph/blobs/models").glob("*.safetensors")
    with safe_open(file, "np") as saved:
        assert saved.metadata() == {"encoder": tiny.image_model}


@given(st.lists(st.booleans(), min_size=1, max_size=20).filter(any))
@settings(derandomize=True, max_examples=30, deadline=None)
def test_list_metrics_agree_with_ir_measures(true):
    qrels = {"q": {str(n): int(is_true) for n, is_true in enumerate(true)}}
    run = {"q": {str(n): -float(n) for n in range(len(true))}}
    wanted = [ir_measures.AP, ir_measures.R @ 3]
    theirs = ir_measures.calc_aggregate(wanted, qrels, run)
    ours = list_metrics(-np.arange(len(true), dtype=float), np.array(true), [3])
    assert ours == pytest.approx([theirs[measure] for measure in wanted])
