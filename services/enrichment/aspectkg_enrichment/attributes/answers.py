"""From a record's scores to its predictions, or to none."""

from collections.abc import Sequence

import numpy as np

from aspectkg.classifying import Classification, Evidence, LabelPrediction, Scheme
from aspectkg.scoring import Floats, softmax
from aspectkg_enrichment.attributes.cues import Profile
from aspectkg_enrichment.attributes.zero_shot import ENOUGH, Reading

_SHARPNESS = 3.0
_NONE_OF_THEM = 0.3
"""The score of a value that is not among the labels."""
_FOR_ANOTHER = 0.5
_SURE_HEAD = 0.7
_SHOWN = 5
_TIE = 1e-6


def _shown(evidence: Sequence[Evidence]) -> list[Evidence]:
    best = sorted(evidence, key=lambda found: -found.weight)[:_SHOWN]
    kept = [found for found in best if found.weight >= min(ENOUGH / 2, best[0].weight)]
    return [found.model_copy(update={"weight": round(found.weight, 2)}) for found in kept]


def _prior(scheme: Scheme, profiles: Sequence[Profile]) -> Floats:
    """The other answers, and one more that is shared by how many kinds each label has."""
    breadth = np.array([profile.breadth + 1 for profile in profiles])
    counts = np.array([scheme.prior.get(label, 0) for label in scheme.labels])
    counts = counts + breadth / breadth.sum()
    return np.asarray(counts / counts.sum())


def answer(
    scheme: Scheme, profiles: Sequence[Profile], reading: Reading, head: Floats | None = None
) -> Classification:
    """`head` has a trained head's probabilities."""
    strengths, evidence = reading.strengths, reading.evidence
    supported = strengths > 0 if scheme.method == "paper" else strengths >= ENOUGH
    if head is not None:
        shares = head
        sure = head.max() >= _SURE_HEAD and bool(len(reading.text) or len(reading.image))
        supported |= (head == head.max()) & (sure or supported.any())
        trained = [Evidence(words="", source="head", weight=share) for share in head]
        evidence = [[*own, extra] for own, extra in zip(evidence, trained, strict=True)]
    elif scheme.method == "paper":
        shares = reading.scores / (reading.scores.sum() + _NONE_OF_THEM)
    else:
        shares = softmax(_SHARPNESS * np.append(reading.scores, _NONE_OF_THEM))[:-1]
    ranked = [int(index) for index in np.argsort(-shares, kind="stable") if supported[index]]
    tied = [index for index in ranked if shares[ranked[0]] - shares[index] < _TIE]
    guessed = not ranked or (len(tied) > 1 and not scheme.several)
    if not guessed:
        further = [i for i in ranked[1:] if i in tied or strengths[i] >= _FOR_ANOTHER]
        chosen = [ranked[0], *(further if scheme.several else ())]
    elif not scheme.best_guess:
        return Classification()
    else:
        if head is None:
            shares = _prior(scheme, profiles) * softmax(_SHARPNESS * reading.scores)
            shares /= shares.sum()
            evidence = [[*own, Evidence(words="", source="prior", weight=1)] for own in evidence]
        chosen = [max(tied or range(len(shares)), key=lambda index: shares[index])]
    return Classification(
        predictions=[
            LabelPrediction(
                label=scheme.labels[index],
                confidence=round(float(shares[index]), 2),
                evidence=_shown(evidence[index]),
                uri=profiles[index].uri,
                guessed=guessed,
            )
            for index in chosen
        ]
    )
