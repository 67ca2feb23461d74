"""A score for each of an entity's links, and what should become of the searched ones."""

import numpy as np

from aspectkg.curating import Rating
from aspectkg.domain import Link
from aspectkg.names import format_path
from aspectkg.scoring import sigmoid
from aspectkg_retrieval.air import fitting
from aspectkg_retrieval.air.belonging import Background, Doubts
from aspectkg_retrieval.air.descriptions import Description, key_of
from aspectkg_retrieval.air.galleries import Gallery, Scorer, is_trusted


def rate(
    gallery: Gallery, description: Description, scorer: Scorer, background: Background | None
) -> list[Rating]:
    """Without a background, nothing is hidden or moved."""
    # Where an editor and a search agree on a place, the editor's word counts.
    ordered = sorted(gallery.links, key=is_trusted)
    links = list({(link.aspect_id, link.image_id): link for link in ordered}.values())
    places = [key_of(link.path) for link in links]
    tops = description.tops
    column = {key: n for n, key in enumerate(dict.fromkeys([*tops, *places]))}
    pixels = scorer.logits(gallery, description, list(column), gallery.vectors)
    logits = pixels + fitting.caption_logits(gallery.outline, list(column), gallery.captions)
    rows = [gallery.rows[link.image_id] for link in links]

    thresholds = scorer.model.facts.thresholds
    belongs, hidden, moved = np.full(len(links), np.inf), *np.zeros((2, len(links)), bool)
    by_top = pixels[rows, : len(tops)]
    if background and thresholds:
        rule = background.rule(thresholds)
        doubts = Doubts.of(description, background, gallery.vectors[rows], places, by_top)
        belongs = rule.log_odds(doubts.here)
        hidden, moved = doubts.hidden(thresholds, rule), doubts.moved(thresholds, rule)
    vouched = {link.image_id for link in links if is_trusted(link)}

    ratings = []
    for n, (link, place, own) in enumerate(zip(links, places, logits[rows], strict=True)):
        others = [column[top] for top in tops if top != place[:1]]
        share = np.exp(fitting.log_shares(own[[column[place], *others]])[0]) if place else 1
        score = _score(link, share, belongs[n])
        ratings.append(
            rating := Rating(aspect_id=link.aspect_id, image_id=link.image_id, score=score)
        )
        if link.origin != "search" or is_trusted(link) or (place and place[:1] not in tops):
            continue
        if hidden[n] and link.image_id not in vouched:
            rating.action = "hide"
            rating.reason = f"It fits {link.entity_name}'s text no better than other subjects."
        # A caption may speak against a move, but not bring one about.
        elif moved[n] and (lead := own[best := by_top[n].argmax()] - own[column[place[:1]]]) > 1:
            rating.action, rating.target = "move", gallery.outline.paths[tops[best]]
            share = np.exp(fitting.log_shares(own[: len(tops)])[best])
            rating.target_score = _score(link, share, rule.log_odds(doubts.at_best)[n])
            rating.reason = (
                f"It fits {format_path(rating.target)} {np.exp(min(lead, 9)):,.0f} times as "
                f"well as {format_path(link.path[:1])}."
            )
    return ratings


def _score(link: Link, share: float, belongs: float) -> float:
    """An editor's choice is seldom wrong, so a searched image must fit well to pass it."""
    score = (1 + share) / 2 if is_trusted(link) else sigmoid(belongs) * (1 + 2 * share) / 4
    return round(float(score), 4)
