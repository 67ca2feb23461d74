"""Rating an entity's images, correcting the searched ones, and saving assigned ones."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from aspectkg.articles import Placement, Section
from aspectkg.batching import read_ahead
from aspectkg.curating import Correction, Rated
from aspectkg.errors import ErrorInfo, InvalidInputError, NotFoundError
from aspectkg.interfaces import Correcting
from aspectkg.jobs import JobItem, JobRequest
from aspectkg.names import format_path
from aspectkg.pictures import picture_files, read_picture
from aspectkg.uploads import with_files
from aspectkg.vectors import IMAGES
from aspectkg_pipeline import steps
from aspectkg_pipeline.metrics import stage
from aspectkg_pipeline.steps import Work

_RATED_AT_ONCE = 3


def rate_changed(work: Work, correcting: Correcting) -> None:
    """Done after a build, not during it, so that the order of its articles makes no difference."""
    services = work.services
    changed = services.curation.unrated(services.retriever.rater(), correcting != "keep")
    _rate(work, changed, correcting, asked=False)


def correct(work: Work, request: JobRequest) -> None:
    curation = work.services.curation
    entities = request.entities or curation.illustrated(searched_only=True)
    if not request.undo:
        _rate(work, entities, "try" if request.dry_run else "insist", asked=True)
        return
    for entity in entities:
        undone = curation.undo_corrections(entity)
        work.record([_item(each).model_copy(update={"status": "restored"}) for each in undone])


def _rate(work: Work, entities: Sequence[str], correcting: Correcting, asked: bool) -> None:
    services = work.services
    rater = services.retriever.rater()

    def rate(entity: str) -> Rated | None:
        with suppress(NotFoundError), stage("rate"):  # It may have been removed meanwhile.
            return services.retriever.rate(entity)
        return None

    for rated in filter(None, read_ahead(rate, entities, _RATED_AT_ONCE)):
        corrections = services.curation.put_ratings(rated, rater, correcting)
        items = [] if correcting == "keep" else list(map(_item, corrections))
        if rated.unjudged and asked:
            problem = JobItem(
                kind="entity", item=rated.entity_id, status="problem", reason="unsupported"
            )
            items.append(problem.model_copy(update={"message": rated.unjudged}))
        work.record(items, rated=1)
        if corrections:
            steps.retag_if_behind(services)


def _item(correction: Correction) -> JobItem:
    return JobItem(
        kind="link",
        item=f"{correction.entity_name}: {format_path(correction.path)}: {correction.image_id}",
        status="hidden" if correction.action == "hide" else "moved",
        message=correction.reason,
    )


def assign(work: Work, request: JobRequest) -> None:
    services = work.services
    subject = services.subject(request.entities[0], request.types)
    names: dict[str, str] = {}
    failures: list[tuple[str, ErrorInfo]] = []
    with with_files(services.blobs, request) as local:
        for name, path in picture_files(local.sources):
            try:
                data = read_picture(path, services.settings.max_image_bytes)
                names.setdefault(services.blobs.put_image(data), name)
            except InvalidInputError as error:
                failures.append((name, error.info))
    # Whatever is not linked below is swept.
    services.metadata.add_chores("sweep", list(names))
    space = services.space(IMAGES)
    known = set(services.metadata.known_images(list(names)))
    unread = steps.embed_allowed(work, space, [image for image in names if image not in known])
    failures += [(names.pop(image), error) for image, error in unread.items()]
    items = [
        JobItem(kind="image", item=name, status="problem", reason="broken", message=error.message)
        for name, error in failures
    ]
    sections = []
    if names:
        found = services.vectors.get(space, list(names))
        vectors = np.array([found[image] for image in names])
        results = services.retriever.assign(subject, vectors, 1, request.best_guess)
        for (image, name), result in zip(names.items(), results, strict=True):
            placement = Placement(file=name, location="", image_id=image, origin="model")
            sections += [Section(path=best.path, images=[placement]) for best in result.aspects]
            if result.no_aspect:
                message = "It fits no aspect."
                items.append(JobItem(kind="image", item=name, status="withheld", message=message))
    work.record(items)
    if sections:
        services.curation.put_assigned(work.job_id, subject, sections)
        saved = services.subject(subject.id or subject.name, ())
        _rate(work, [saved.id], "keep", asked=False)
