import json

from tests.graph.support import write_records

LEFT, RIGHT, WHOLE = [0, 40, 30, 30], [80, 40, 30, 30], [0, 0, 120, 120]
TRIANGLE = [[5, 45, 25, 45, 15, 65]]


def entry(seed, category, score=0.9, bbox=LEFT, **more):
    return {"file_name": f"{seed}.png", "category": category, "score": score, "bbox": bbox} | more


RESULTS = [
    entry(1, "person", 0.80, segmentation=TRIANGLE),
    entry(1, "person", 0.795, RIGHT),
    entry(1, "horse", 0.7, [40, 0, 30, 30]),
    entry(1, "Picket_Fence", 0.6, WHOLE, segmentation={"size": [120, 120], "counts": [7, 14393]}),
    entry(2, "person", 0.81),
    entry(2, "horse", 0.95),
    entry(3, "person", 0.75),
    entry(3, "person", 0.86, RIGHT),
    entry(3, "dog", 0.2),
    entry(4, "cat"),
]


def write_json(file, content):
    file.write_text(json.dumps(content))
    return file


def farm(graph, folder, results=RESULTS):
    def pictures(*seeds):
        return [{"path": f"{seed}.png"} for seed in seeds]

    riding = {"name": "Riding", "images": pictures(1, 2)}
    records = (
        {"name": "Farm", "images": pictures(3), "aspects": [riding]},
        {"name": "Barn", "images": pictures(4, 5)},
    )
    assert graph.build(write_records(folder / "in/farm.jsonl", *records, seeds=range(1, 6))).ok
    return graph.detect(imports=write_json(folder / "results.json", results))
