"""Commands that prepare, train and score the models."""

import json
from pathlib import Path
from typing import Annotated, cast, get_args

import typer

from aspectkg.errors import InvalidInputError
from aspectkg.jobs import EXAMPLES_PER_STUDY, Learner, StudyTask
from aspectkg.settings import load_settings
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
)
from aspectkg_cli.output import whole_file

app = typer.Typer()

DatasetsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--dataset",
        exists=True,
        dir_okay=False,
        help="eal-dataset-2020 records, in place of the graph's own examples. Repeatable.",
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


@app.command()
def index(
    text_model: Annotated[
        str | None, typer.Option(help="Change the graph over to this sentence encoder.")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Prepare every entity for linking now, and not at its first use."""
    if url and text_model:
        raise InvalidInputError("A server keeps its own model. Stop it, and give --graph.")
    chosen = load_settings(text_model=text_model) if text_model else None
    with connect(graph, url, settings=chosen) as opened:
        follow("Preparing", lambda on: opened.index(on_progress=on), as_json)


@app.command()
def train(
    task: TaskOption = "linking",
    datasets: DatasetsOption = None,
    learners: LearnersOption = None,
    limit: LimitOption = EXAMPLES_PER_STUDY,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write the new model here, won or not.")
    ] = None,
    graph: GraphOption = DEFAULT_GRAPH,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a model to this graph or a data set, and adopt it if it wins on held-back entities."""
    chosen = _learners(learners)
    with connect(graph, url, create=bool(datasets)) as opened:
        job = follow(
            "Training",
            lambda on: opened.train(
                datasets or (), task=task, learners=chosen, limit=limit, on_progress=on
            ),
            as_json,
        )
    if out and job.report:
        with whole_file(out) as draft:
            draft.write_text(json.dumps(job.report.model, indent=1) + "\n", encoding="utf-8")


@app.command()
def evaluate(
    task: TaskOption = "linking",
    datasets: DatasetsOption = None,
    learners: LearnersOption = None,
    word_vectors: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A word2vec file for the paper's method."),
    ] = None,
    limit: LimitOption = EXAMPLES_PER_STUDY,
    sheet: Annotated[
        Path | None, typer.Option(file_okay=False, help="Write a blinded judging sheet here.")
    ] = None,
    ratings: Annotated[
        list[Path] | None, typer.Option(help="Read a rater's copy of --sheet back. Repeatable.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For the sheet's sample.")] = 0,
    graph: OptionalGraphOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model beside the paper's method, cross-validated by entity."""
    if ratings and not sheet:
        raise InvalidInputError("--ratings needs the folder that --sheet wrote.")
    if sheet and ratings:
        judging.score(sheet, ratings, as_json)
        return
    if sheet:
        with connect(graph or DEFAULT_GRAPH, url) as opened:
            judging.export(opened, sheet, seed, as_json)
        return
    chosen = _learners(learners)
    with (
        connect(graph or DEFAULT_GRAPH, url)
        if graph or not datasets
        else connect_or_scratch(None, url) as opened
    ):
        follow(
            "Evaluating",
            lambda on: opened.evaluate(
                datasets or (),
                task=task,
                learners=chosen,
                word_vectors=word_vectors,
                limit=limit,
                on_progress=on,
            ),
            as_json,
        )
