"""Against the real Wikipedia, and only when asked for:

ASPECTKG_CONTACT=me@example.org pytest tests/harvest/live_smoke.py
"""

import aspectkg
from aspectkg.entity_lists import entity_types
from aspectkg.harvesting import WebRequest


def test_a_title_and_a_type(tmp_path):
    web = WebRequest(
        types=entity_types(["State (US)"]), top=1, queries_per_aspect=1, results_per_query=1
    )
    with aspectkg.open_graph(tmp_path, create=True) as graph:
        job = graph.build("Thoor Ballylee", web=web)
        assert (job.ok, job.counts.added) == (True, 2), job.problems
        assert graph.stats().images_by_origin.keys() == {"article", "search"}
        assert any(image.licence != "unknown" for image in graph.iter_images("Thoor Ballylee"))
        assert graph.build(refresh=True).counts.embedded == 0
