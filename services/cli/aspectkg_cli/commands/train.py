"""Commands that train and score the models."""

import json
import shutil
from pathlib import Path
from typing import Annotated, cast, get_args

import typer

from aspectkg.errors import InvalidInputError, checked
from aspectkg.jobs import EXAMPLES_PER_STUDY, Backbone, FineTuning, Learner, StudyTask
from aspectkg.whole import whole_file
from aspectkg_cli import attribute_options as attributes
from aspectkg_cli import judging
from aspectkg_cli.following import follow
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    GraphOption,
    JsonOption,
    OptionalGraphOption,
    UrlOption,
    connect,
    connect_or_scratch,
    panel,
)
from aspectkg_cli.wiring import BLOBS_FOLDER

_TUNING = FineTuning()
_objects = panel("With --task objects")
_people = panel("Judging by people")

DatasetsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--dataset",
        "--pairs",
        exists=True,
        dir_okay=False,
        help="eal-dataset-2020 records, in place of the graph's own examples; for similarity "
        "a table of scored pairs, for attributes one of labelled texts, and for objects COCO "
        "annotations. Repeatable.",
    ),
]
LearnersOption = Annotated[
    list[str] | None,
    typer.Option("--learner", help=f"{', '.join(get_args(Learner))}. Repeatable."),
]
TaskOption = Annotated[StudyTask, typer.Option(help="Which model.")]
LimitOption = Annotated[int, typer.Option(min=1, help="Use at most this many examples.")]


def _learners(names: list[str] | None) -> list[Learner]:
    if unknown := set(names or ()) - set(get_args(Learner)):
        known = ", ".join(get_args(Learner))
        raise InvalidInputError(f"There is no learner {unknown.pop()!r}. There are {known}.")
    return cast(list[Learner], names or [])


def train(
    task: TaskOption = "linking",
    datasets: DatasetsOption = None,
    learners: LearnersOption = None,
    limit: LimitOption = EXAMPLES_PER_STUDY,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write the new model here, won or not.")
    ] = None,
    images: Annotated[
        list[Path] | None, _objects("The data set's pictures.", exists=True, file_okay=False)
    ] = None,
    backbone: Annotated[Backbone, _objects("Of the Mask R-CNN.")] = _TUNING.backbone,
    pretrained: Annotated[bool, _objects("Start from ImageNet.")] = True,
    dilation: Annotated[
        int, _objects("Of the pyramid's output convolutions; 1 for none.")
    ] = _TUNING.dilation,
    epochs: Annotated[int, _objects("Passes over the pictures.")] = _TUNING.epochs,
    steps: Annotated[int, _objects("In place of --epochs.")] = 0,
    image_size: Annotated[int, _objects("The shorter side.")] = _TUNING.image_size,
    learning_rate: Annotated[float, _objects("AdamW's.")] = _TUNING.learning_rate,
    labels: attributes.LabelsOption = "",
    property: attributes.PropertyOption = None,
    text_columns: attributes.TextColumnsOption = None,
    collection: attributes.CollectionOption = None,
    language: attributes.LanguageOption = "en",
    thesaurus: attributes.ThesaurusOption = None,
    conceptnet: attributes.ConceptNetOption = None,
    numberbatch: attributes.NumberbatchOption = None,
    wordnet: attributes.WordNetOption = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    chosen = _learners(learners)
    tuning = checked(
        FineTuning,
        backbone=backbone,
        pretrained=pretrained,
        dilation=dilation,
        epochs=epochs,
        steps=steps,
        image_size=image_size,
        learning_rate=learning_rate,
    )
    if task != "objects" and (images or tuning != _TUNING):
        raise InvalidInputError("Those options are for --task objects.")
    if task == "objects" and url and out:
        raise InvalidInputError("A server keeps the detector in its own files. Leave out --out.")
    study = attributes.Study.of(task, labels, property, text_columns, collection, language=language)
    knowledge = attributes.Knowledge(thesaurus, conceptnet, numberbatch, wordnet)
    with connect(graph, url, create=bool(datasets)) as opened:
        job = follow(
            "Training",
            lambda on: (
                study.run(opened, knowledge, datasets, limit, True, on)
                if study
                else opened.train(
                    [*(datasets or ()), *(images or ())],
                    task=task,
                    learners=chosen,
                    limit=limit,
                    fine_tuning=tuning if task == "objects" else None,
                    on_progress=on,
                )
            ),
            as_json,
        )
    if out and job.report:
        with whole_file(out) as draft:
            if task == "objects" and job.report.model:
                shutil.copyfile(graph.expanduser() / BLOBS_FOLDER / job.report.model["file"], draft)
            else:
                draft.write_text(json.dumps(job.report.model, indent=1) + "\n", encoding="utf-8")


def evaluate(
    task: TaskOption = "linking",
    datasets: DatasetsOption = None,
    learners: LearnersOption = None,
    images: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="The folder of the data set's pictures."),
    ] = None,
    results: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="COCO results to score. Repeatable."),
    ] = None,
    word_vectors: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A word2vec file for the paper's method."),
    ] = None,
    limit: LimitOption = EXAMPLES_PER_STUDY,
    sheet: Annotated[
        Path | None, _people("Write a blinded judging sheet here.", file_okay=False)
    ] = None,
    ratings: Annotated[
        list[Path] | None, _people("Read a rater's copy of --sheet back. Repeatable.")
    ] = None,
    seed: Annotated[int, _people("For the sheet's sample.")] = 0,
    labels: attributes.LabelsOption = "",
    property: attributes.PropertyOption = None,
    text_columns: attributes.TextColumnsOption = None,
    collection: attributes.CollectionOption = None,
    language: attributes.LanguageOption = "en",
    thesaurus: attributes.ThesaurusOption = None,
    conceptnet: attributes.ConceptNetOption = None,
    numberbatch: attributes.NumberbatchOption = None,
    wordnet: attributes.WordNetOption = None,
    method: attributes.MethodOption = "combined",
    best_guess: attributes.BestGuessOption = False,
    graph: OptionalGraphOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    if ratings and not sheet:
        raise InvalidInputError("--ratings needs the folder that --sheet wrote.")
    if sheet and ratings:
        judging.score(sheet, ratings, as_json)
        return
    if sheet:
        with connect(graph or DEFAULT_GRAPH, url) as opened:
            judging.export(opened, sheet, seed, as_json)
        return
    if task == "objects" and len(datasets or ()) != 1:
        raise InvalidInputError("--task objects takes one --dataset of COCO annotations.")
    if results:
        if task != "objects":
            raise InvalidInputError("--results goes with --task objects.")
        datasets = [*(datasets or ()), *results]
    elif images:
        if task not in ("similarity", "objects") or not datasets:
            raise InvalidInputError("--images goes with --dataset, for similarity or objects.")
        datasets = [path for dataset in datasets for path in (dataset, images)]
    chosen = _learners(learners)
    options = {"language": language, "method": method, "best_guess": best_guess}
    study = attributes.Study.of(task, labels, property, text_columns, collection, **options)
    knowledge = attributes.Knowledge(thesaurus, conceptnet, numberbatch, wordnet)
    with (
        connect(graph or DEFAULT_GRAPH, url)
        if graph or not datasets
        else connect_or_scratch(None, url) as opened
    ):
        follow(
            "Evaluating",
            lambda on: (
                study.run(opened, knowledge, datasets, limit, False, on)
                if study
                else opened.evaluate(
                    datasets or (),
                    task=task,
                    learners=chosen,
                    word_vectors=word_vectors,
                    limit=limit,
                    on_progress=on,
                )
            ),
            as_json,
        )
