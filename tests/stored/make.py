"""Stores a small graph in today's format: `python -m tests.stored.make`.

Run it once for each new format. The archives of released formats never change.
"""

import json
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import aspectkg
from aspectkg.mappings import FieldMapping
from aspectkg_kg.schema import FORMAT_VERSION
from tests.graph.support import contents, enrichments, image_id, picture, write_page, write_records
from tests.objects.support import RIGHT, TRIANGLE, entry, write_json

with TemporaryDirectory() as scratch:
    root = Path(scratch)
    sections = {"": [1], "Parts": [2], "Parts>Wheel/axle": [3], "Parts ": [4]}
    write_page(root / "in/a.html", "Mill", sections, item="Q7", redirect="Watermill")
    write_page(root / "in/b.html", "Moulin", {"Roue": [3]}, item="Q7", language="fr")
    fish = {"path": "5.png", "caption": "A fish ladder", "licence": "CC BY 4.0"}
    aspect = {"name": "Fish", "text": "Salmon climb it in autumn.", "images": [fish]}
    weir = {"name": "Weir", "types": ["dam"], "aspects": [aspect]}
    write_records(root / "in/c.jsonl", weir, seeds=[5])
    with aspectkg.open_graph(root / "graph", create=True) as graph:
        graph.build(root / "in")
        found = [entry(3, "wheel", segmentation=TRIANGLE), entry(3, "wheel", 0.7, RIGHT)]
        graph.detect(imports=write_json(root / "found.json", found))
        (root / "tools.csv").write_text("id,name,material\n1,Axe,iron\n")
        properties = {"material": ["material"]}
        mapping = FieldMapping(collection="tools", id="id", name="name", properties=properties)
        graph.load(root / "tools.csv", mapping)
        graph.remove_image(image_id(4))
        graph.review("Mill", image_id(2), "rejected", "Parts")
        graph.review("Weir", image_id(3), "accepted", "Fish")
        (root / "contents.json").write_text(json.dumps(contents(graph)))
        (root / "enrichments.json").write_text(json.dumps(enrichments(graph)))
    (root / "query.png").write_bytes(picture(3))
    archive = Path(__file__).with_name(f"format-{FORMAT_VERSION}.tar.xz")
    with tarfile.open(archive, "w:xz") as tar:
        for name in ("graph", "contents.json", "enrichments.json", "query.png"):
            tar.add(root / name, name)
