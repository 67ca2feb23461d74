"""Cases turned into features, in each of the forms in which a caller may give a context."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from aspectkg.batching import batches
from aspectkg.mining.cases import Case, Kind
from aspectkg.mining.contexts import Context
from aspectkg.mining.documents import Document
from aspectkg_eal.contexts import telling
from aspectkg_eal.encoding import Encoder
from aspectkg_eal.features import Encoded, fit_features, image_similarity, measure
from aspectkg_eal.learners import Query
from aspectkg_eal.library import Library
from aspectkg_eal.profiles import Matrix, Profile

Form = Literal[
    "mention and paragraph",
    "mention and sentence",
    "sentence and paragraph",
    "sentence",
    "paragraph",
    "fragment",
]

# An editor's own link to a section is the best evidence of what is meant, and the rarest.
_WEIGHTS: dict[Kind, float] = {"section links": 3}
_STRANGERS = 64
_FRAGMENT_WORDS = 8


@dataclass(frozen=True)
class Sample:
    case: Case
    queries: dict[Form, Query]
    """The fullest form comes first."""
    fits: dict[Form, Matrix]
    misfits: dict[Form, Matrix]
    """The same context beside an entity that it is not about."""
    images: Matrix
    """The paper's image feature for each top-level aspect."""
    with_mention: set[Form]
    """The forms in which the context has a mention that tells something."""


def _forms(given: Context, profile: Profile) -> dict[Form, Context]:
    context = telling(given, profile)
    mention, sentence, paragraph = context.views
    # People type shorter sentences than encyclopedias have. This only teaches what fits at all.
    words = sentence.split()
    fragment = " ".join(words[max(0, len(words) // 2 - _FRAGMENT_WORDS // 2) :][:_FRAGMENT_WORDS])
    forms: dict[Form, Context] = {
        "mention and paragraph": context,
        "mention and sentence": Context(mention, sentence, sentence),
        "sentence and paragraph": replace(context, mention=""),
        "sentence": Context("", sentence, sentence),
        "paragraph": Context("", paragraph, paragraph),
        "fragment": Context("", fragment, fragment),
    }
    return {form: c for form, c in forms.items() if given.mention or "mention" not in form}


def collect(
    cases: Sequence[Case], library: Library, encoder: Encoder, on_progress: Callable[[int], None]
) -> list[Sample]:
    grouped: defaultdict[Document, list[Case]] = defaultdict(list)
    for case in cases:
        grouped[case.document].append(case)
    chance = random.Random(0)
    strangers: list[Profile] = []
    samples = []
    for document, own in grouped.items():
        library.recall(document.entity_id)
        profile = encoder.profile(document)
        for batch in batches(own, 64):
            forms = [_forms(case.context, profile) for case in batch]
            flat = [context for form in forms for context in form.values()]
            encoded = iter(encoder.contexts(flat, [bool(profile.image_ids)] * len(flat)))
            for case, form in zip(batch, forms, strict=True):
                stranger = _stranger(case, profile, strangers, chance)
                samples.append(_sample(case, profile, stranger, {f: next(encoded) for f in form}))
            on_progress(len(batch))
        strangers = [*strangers[-_STRANGERS:], profile]
    return samples


def _stranger(
    case: Case, profile: Profile, others: Sequence[Profile], chance: random.Random
) -> Profile | None:
    """A graph's entities are often all related, so this takes the least like of a few."""
    unnamed = [
        other
        for other in others
        if other.entity_id not in (profile.entity_id, case.source)
        and other.name.casefold() not in case.context.paragraph.casefold()
    ]
    drawn = chance.sample(unnamed, min(3, len(unnamed)))
    return min(drawn, key=lambda other: float(other.centre @ profile.centre), default=None)


def _sample(
    case: Case, profile: Profile, stranger: Profile | None, forms: dict[Form, Encoded]
) -> Sample:
    true = int(np.searchsorted(profile.tops, case.section, "right")) - 1
    true_row = None if case.kind == "records" else case.section - 1
    weight = _WEIGHTS.get(case.kind, 1)
    measures = {form: measure(profile, encoded) for form, encoded in forms.items()}
    return Sample(
        case,
        {
            f: Query(m.features, profile.tops - 1, true, true_row, weight)
            for f, m in measures.items()
            if f != "fragment"
        },
        {form: m.fit for form, m in measures.items()},
        {f: fit_features(stranger, e) for f, e in forms.items()} if stranger else {},
        image_similarity(profile, forms["sentence"])[profile.tops],
        {form for form, encoded in forms.items() if encoded.context.mention},
    )
