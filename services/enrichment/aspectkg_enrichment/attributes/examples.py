"""Records with the values that people gave them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aspectkg.attributes import AttributeFilter, AttributeStore
from aspectkg.classifying import Described
from aspectkg.errors import InvalidInputError
from aspectkg.formats.tables import read_table
from aspectkg.formats.thesaurus import match_key
from aspectkg.interfaces import Metadata, VectorStore
from aspectkg.jobs import AttributeStudy, JobItem
from aspectkg.names import digest
from aspectkg.scoring import Ints
from aspectkg.vectors import IMAGES
from aspectkg_enrichment.attributes.cues import Profile
from aspectkg_enrichment.attributes.studies import NO_ANSWER

Labelled = list[tuple[Described, str]]
"""The value is empty where there is none."""
_MOST_PROBLEMS = 1000
_PER_CALL = 250


def from_files(files: Sequence[str], asked: AttributeStudy) -> tuple[Labelled, list[JobItem]]:
    labelled, problems = [], []
    for path in map(Path, files):
        for row in read_table(path, [*asked.text_columns, asked.property]):
            try:
                texts = [row[column] for column in asked.text_columns]
                labelled.append((Described(texts=texts), row[asked.property]))
            except InvalidInputError as error:
                problems.append(
                    JobItem(kind="example", item=path.name, status="problem", message=str(error))
                )
    return labelled, problems[:_MOST_PROBLEMS]


def _values(
    store: AttributeStore, asked: AttributeStudy, profiles: Sequence[Profile]
) -> dict[str, set[str]]:
    """By entity, the curator's and the accepted values, each as its label if it has one."""
    wanted = AttributeFilter(
        collection=asked.collection, property=asked.property, statuses=["curator", "accepted"]
    )
    labels = {profile.uri: profile.label for profile in profiles if profile.uri}
    labels |= {match_key(profile.label): profile.label for profile in profiles}
    values: dict[str, set[str]] = {}
    offset: int | None = 0
    while offset is not None:
        page = store.attribute_page(wanted, 20 * _PER_CALL, offset)
        for one in page.attributes:
            forms = (match_key(one.value), one.uri, match_key(one.stated))
            value = next((labels[form] for form in forms if form in labels), one.value)
            values.setdefault(one.entity_id, set()).add(value)
        offset = page.next_offset
    return values


def from_graph(
    metadata: Metadata,
    store: AttributeStore,
    vectors: VectorStore,
    asked: AttributeStudy,
    profiles: Sequence[Profile],
    limit: int,
) -> Labelled:
    values, space = _values(store, asked, profiles), metadata.spaces().get(IMAGES)
    labelled: Labelled = []
    room, after = {True: limit, False: limit}, ""
    # No property has the empty name, so every record lacks it.
    while page := store.holes(asked.collection, "", after, _PER_CALL):
        after, kept = page[-1].entity_id, []
        for record in page:
            room[record.entity_id in values] -= 1
            kept += [record] * (room[record.entity_id in values] >= 0)
        images = [image for record in kept for image in record.image_ids]
        stored = vectors.get(space, images) if space and images else {}
        for record in kept:
            own = [stored[image].tolist() for image in record.image_ids if image in stored]
            value = "; ".join(sorted(values.get(record.entity_id, ())))
            labelled.append((Described(texts=record.texts, image_vectors=own), value))
    return labelled


def numbered(
    labelled: Labelled, labels: Sequence[str], limit: int
) -> tuple[list[Described], Ints, int]:
    """A sample of records, each one's label by position, and how many have another value."""
    index = {"": NO_ANSWER} | {match_key(label): place for place, label in enumerate(labels)}
    kept = [(r, index[key]) for r, value in labelled if (key := match_key(value)) in index]
    order = sorted(range(len(kept)), key=lambda i: (kept[i][1] == NO_ANSWER, digest(str(i))))
    truth = np.array([kept[i][1] for i in order[:limit]], np.int64)
    if len(set(truth.tolist()) - {NO_ANSWER}) < 2:
        raise InvalidInputError("The records must have at least two of the labels as values.")
    return [kept[i][0] for i in order[:limit]], truth, len(labelled) - len(kept)
