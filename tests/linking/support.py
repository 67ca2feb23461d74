import gzip
import json
import random

TOPICS = {
    "Food": "bread cheese soup harvest kitchen baking recipe dinner butter spices",
    "Sport": "football stadium league goal champion referee tennis match coach trophy",
    "Weather": "rain snow storm winter drought frost sunshine wind humid thunder",
    "Transport": "railway bus airport highway ferry tram station bridge traffic taxi",
}


def prose(topic, chance, sentences=4):
    words = TOPICS[topic].split()
    return " ".join(
        f"The {' and '.join(chance.sample(words, 4))} matter." for _ in range(sentences)
    )


def example(number, entity, about, true=None):
    """An eal-dataset-2020 record whose context is about one topic, and whose label may differ."""
    chance = random.Random(number)
    sentence = prose(about, chance, 1)
    target = f"enwiki:{entity.replace(' ', '%20')}"
    mention = {"entity_name": entity, "mention": sentence.split()[1], "target_mention": True}
    record = {
        "id": f"q{number}",
        "context": {
            "target_entity": target,
            "sentence": {"content": sentence, "entities": [mention]},
            "paragraph": {"content": f"{sentence} {prose(about, chance, 1)}", "entities": []},
        },
        "candidate_aspects": [
            {
                "aspect_id": f"{target}/{topic}",
                "aspect_name": topic,
                "aspect_content": {"content": prose(topic, random.Random(entity)), "entities": []},
            }
            for topic in TOPICS
        ],
    }
    return record | {"true_aspect": f"{target}/{true}"} if true else record


def write_examples(file, records):
    with (gzip.open if file.suffix == ".gz" else open)(file, "wt") as opened:
        opened.writelines(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records)
    return file


def labelled(count, label=lambda topic: topic):
    topics = [list(TOPICS)[number % 4] for number in range(count)]
    return [example(n, f"Town {n // 8}", topic, label(topic)) for n, topic in enumerate(topics)]
