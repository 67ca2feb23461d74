"""`aspectkg classify`: a table's texts, or the graph's records, among allowed values."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from aspectkg.classifying import Classification, Described, Method, Scheme, classify_all
from aspectkg.classifying_api import checked
from aspectkg.errors import InvalidInputError
from aspectkg.formats.spreadsheets import Cell, copied, write_table
from aspectkg.formats.tables import Row, read_table
from aspectkg.graph import Graph
from aspectkg.job_api import OnProgress
from aspectkg.jobs import Job
from aspectkg.names import fold
from aspectkg.settings import load_settings
from aspectkg_cli.collection_commands import fill_graph
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    JsonOption,
    OptionalGraphOption,
    UrlOption,
    connect,
    connect_or_scratch,
)
from aspectkg_cli.output import count, plain, print_json, progress, say, whole_file

app = typer.Typer()

ADDED = ("predicted", "confidence", "evidence")
_SHOWN_PROBLEMS = 10

LabelsOption = Annotated[str, typer.Option(help="The allowed values, with commas between them.")]
LanguageOption = Annotated[str, typer.Option(help="Of the labels, such as en or es.")]
TextColumnsOption = Annotated[
    list[str] | None,
    typer.Option("--text-column", help="With descriptions; `text` by default. Repeatable."),
]
ThesaurusOption = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="SKOS.")]
ConceptNetOption = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A dump of its assertions.")
]
NumberbatchOption = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="Word vectors, as text.")
]
WordNetOption = Annotated[
    Path | None, typer.Option(exists=True, file_okay=False, help="The folder with data.noun.")
]
BestGuessOption = Annotated[bool, typer.Option("--best-guess", help="Answer without evidence too.")]
MethodOption = Annotated[Method, typer.Option(help="The default, or the paper's alone.")]
PropertyOption = Annotated[
    str | None, typer.Option("--property", "--label-column", help="Which has the true values.")
]
CollectionOption = Annotated[str | None, typer.Option(help="Only this collection's records.")]


def scheme_of(labels: str, **options: object) -> Scheme:
    names = next(csv.reader([" ".join(labels.splitlines())], skipinitialspace=True), [])
    return checked(Scheme, labels=[name for name in names if name.strip()], **options)


@dataclass(frozen=True)
class Knowledge:
    thesaurus: Path | None
    conceptnet: Path | None
    numberbatch: Path | None
    wordnet: Path | None

    def added_to(self, scheme: Scheme, graph: Graph) -> Scheme:
        names = graph.index_knowledge(**vars(self), language=scheme.language)
        return scheme.model_copy(update={"knowledge": names})


@dataclass(frozen=True)
class Study:
    """What `train` and `evaluate` are told for the task `attributes`."""

    scheme: Scheme
    property: str
    text_columns: Sequence[str]
    collection: str | None

    @classmethod
    def of(
        cls,
        task: str,
        labels: str,
        property: str | None,
        text_columns: Sequence[str] | None,
        collection: str | None,
        **options: object,
    ) -> "Study | None":
        if task != "attributes":
            if labels or property or text_columns or collection:
                raise InvalidInputError("Those options are for --task attributes.")
            return None
        if not (labels and property):
            raise InvalidInputError("Give --labels, and --label-column or --property.")
        return cls(scheme_of(labels, **options), property, text_columns or ["text"], collection)

    def run(
        self,
        graph: Graph,
        knowledge: Knowledge,
        datasets: Sequence[Path] | None,
        limit: int,
        train: bool,
        on_progress: OnProgress,
    ) -> Job:
        return graph.study_attribute(
            self.property,
            knowledge.added_to(self.scheme, graph),
            datasets or (),
            text_columns=self.text_columns,
            collection=self.collection,
            train=train,
            limit=limit,
            on_progress=on_progress,
        )


def _records(rows: Sequence[Row], columns: Sequence[str]) -> tuple[dict[int, Described], list[str]]:
    """By line, and what is wrong with the other rows."""
    records, problems, limit = {}, [], load_settings().max_text_chars
    for row in rows:
        try:
            texts = [row[column] for column in columns]
            if sum(map(len, texts)) > limit:
                raise InvalidInputError(f"Line {row.line} has over {limit:,} characters of text.")
            records[row.line] = Described(texts=texts)
        except InvalidInputError as error:
            problems.append(str(error))
    return records, problems


def _added(answer: Classification) -> list[Cell]:
    found = answer.predictions
    reasons = [
        f"{one.label}: " * (len(found) > 1) + ", ".join(map(str, one.evidence)) for one in found
    ]
    confidence = found[0].confidence if found else None
    return ["; ".join(one.label for one in found), confidence, "; ".join(reasons)]


def _write(out: Path, rows: Sequence[Row], answers: dict[int, Classification]) -> None:
    names, width = rows[0].header.names, max(len(row.cells) for row in rows)
    header = names + [""] * (width - len(names))
    taken, suffix, number = set(map(fold, names)), "", 1
    while any(fold(name + suffix) in taken for name in ADDED):
        number += 1
        suffix = f"_{number}"

    def cells() -> Iterator[list[Cell]]:
        for row in rows:
            padding = [""] * (len(header) - len(row.cells))
            yield [*copied(row.cells), *padding, *_added(answers.get(row.line, Classification()))]

    with whole_file(out) as draft:
        write_table(draft, [*header, *(name + suffix for name in ADDED)], cells())


def _answers(graph: Graph, scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
    with progress("Classifying") as show:
        done = 0

        def ask(asked: Scheme, some: Sequence[Described]) -> list[Classification]:
            nonlocal done
            show(count(done, "distinct text"))
            done += len(some)
            return graph.classify_batch(asked, some)

        return classify_all(ask, scheme, records)


@app.command()
def classify(
    labels: LabelsOption,
    file: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="CSV or Excel. Without it, the graph."),
    ] = None,
    text_columns: TextColumnsOption = None,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="A .csv or .xlsx.")] = None,
    sheet: Annotated[str, typer.Option(help="Of a workbook.")] = "",
    language: LanguageOption = "en",
    thesaurus: ThesaurusOption = None,
    conceptnet: ConceptNetOption = None,
    numberbatch: NumberbatchOption = None,
    wordnet: WordNetOption = None,
    method: MethodOption = "combined",
    hops: Annotated[int, typer.Option(help="The radius of a label's neighbourhood.")] = 2,
    best_guess: BestGuessOption = False,
    several: Annotated[bool, typer.Option("--several", help="Allow several values.")] = False,
    property: Annotated[str | None, typer.Option(help="To fill in the graph's records.")] = None,
    collection: CollectionOption = None,
    graph: OptionalGraphOption = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose a value for each record from its description, and say why."""
    started = monotonic()
    scheme = scheme_of(
        labels, language=language, method=method, hops=hops, best_guess=best_guess, several=several
    )
    knowledge = Knowledge(thesaurus, conceptnet, numberbatch, wordnet)
    if file is None:
        if out or text_columns or sheet:
            raise InvalidInputError("--out, --text-column and --sheet go with a file.")
        with connect(graph or DEFAULT_GRAPH, url) as opened:
            fill_graph(opened, property, knowledge.added_to(scheme, opened), collection, as_json)
        return
    if not out or property or collection:
        raise InvalidInputError("A file takes --out, and neither --property nor --collection.")
    if out.exists() and out.samefile(file):
        raise InvalidInputError("--out must not be the file that is read.")
    columns = text_columns or ["text"]
    if not (rows := list(read_table(file, columns, sheet=sheet))):
        raise InvalidInputError(f"{file.name} has no rows below its header.")
    records, problems = _records(rows, columns)
    with connect_or_scratch(graph, url) as opened:
        found = _answers(opened, knowledge.added_to(scheme, opened), list(records.values()))
    _write(out, rows, dict(zip(records, found, strict=True)))
    for problem in problems[:_SHOWN_PROBLEMS]:
        say(f"problem: {problem}")
    best = [answer.predictions[0] for answer in found if answer.predictions]
    guessed = sum(prediction.guessed for prediction in best)
    counts = {"rows": len(rows), "predicted": len(best), "guessed": guessed}
    if as_json:
        print_json({"out": str(out), **counts, "problems": problems})
    else:
        done = f"{len(best):,} of {count(len(rows), 'row')} predicted ({guessed:,} guessed)"
        done += f", {count(len(problems), 'problem')}"
        print(plain(f"Done in {monotonic() - started:.1f} s: {done}. Wrote {out}."))
