"""`aspectkg classify`: a table's texts, or the graph's records, among allowed values."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from aspectkg.classifying import Classification, Described, Scheme, classify_all
from aspectkg.errors import InvalidInputError
from aspectkg.formats.spreadsheets import Cell, copied
from aspectkg.formats.tables import Row, read_table
from aspectkg.graph import Graph
from aspectkg.names import fold
from aspectkg.settings import load_settings
from aspectkg_cli.attribute_options import (
    BestGuessOption,
    CollectionOption,
    ConceptNetOption,
    Knowledge,
    LabelsOption,
    LanguageOption,
    MethodOption,
    NumberbatchOption,
    TextColumnsOption,
    ThesaurusOption,
    WordNetOption,
    scheme_of,
)
from aspectkg_cli.following import follow
from aspectkg_cli.options import (
    DEFAULT_GRAPH,
    JsonOption,
    OptionalGraphOption,
    UrlOption,
    connect,
    connect_or_scratch,
)
from aspectkg_cli.output import count, print_result, progress, say, say_problems
from aspectkg_cli.table_copies import require_no_loss, write_copy

ADDED = ("predicted", "confidence", "evidence")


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


def _write(
    source: Path, out: Path, rows: Sequence[Row], answers: dict[int, Classification]
) -> None:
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

    write_copy(source, out, [*header, *(name + suffix for name in ADDED)], cells())


def _answers(graph: Graph, scheme: Scheme, records: Sequence[Described]) -> list[Classification]:
    with progress("Classifying") as show:
        done = 0

        def ask(asked: Scheme, some: Sequence[Described]) -> list[Classification]:
            nonlocal done
            show(count(done, "distinct text"))
            done += len(some)
            return graph.classify_batch(asked, some)

        return classify_all(ask, scheme, records)


def classify(
    labels: LabelsOption,
    file: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="CSV or Excel. Without it, the graph."),
    ] = None,
    text_columns: TextColumnsOption = None,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="A .csv, .tsv or .xlsx.")] = None,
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
    started = monotonic()
    scheme = scheme_of(
        labels, language=language, method=method, hops=hops, best_guess=best_guess, several=several
    )
    knowledge = Knowledge(thesaurus, conceptnet, numberbatch, wordnet)
    if file is None:
        if out or text_columns or sheet:
            raise InvalidInputError("--out, --text-column and --sheet go with a file.")
        with connect(graph or DEFAULT_GRAPH, url) as opened:
            _fill_graph(opened, property, knowledge.added_to(scheme, opened), collection, as_json)
        return
    if not out or property or collection:
        raise InvalidInputError("A file takes --out, and neither --property nor --collection.")
    columns = text_columns or ["text"]
    if not (rows := list(read_table(file, columns, sheet=sheet))):
        raise InvalidInputError(f"{file.name} has no rows below its header.")
    require_no_loss(file, rows[0].header, out)
    records, problems = _records(rows, columns)
    with connect_or_scratch(graph, url) as opened:
        found = _answers(opened, knowledge.added_to(scheme, opened), list(records.values()))
    _write(file, out, rows, dict(zip(records, found, strict=True)))
    say_problems(problems)
    best = [answer.predictions[0] for answer in found if answer.predictions]
    guessed = sum(prediction.guessed for prediction in best)
    counts = {"rows": len(rows), "predicted": len(best), "guessed": guessed}
    done = f"{len(best):,} of {count(len(rows), 'row')} predicted ({guessed:,} guessed)"
    done += f", {count(len(problems), 'problem')}"
    print_result(
        {"out": str(out), **counts, "problems": problems},
        f"Done in {monotonic() - started:.1f} s: {done}. Wrote {out}.",
        as_json,
    )


def _fill_graph(
    graph: Graph, property: str | None, scheme: Scheme, collection: str | None, as_json: bool
) -> None:
    if not property:
        raise InvalidInputError("Give a file to classify, or --property to fill in the graph.")
    job = follow(
        "Classifying",
        lambda on: graph.fill(property, scheme, collection=collection, on_progress=on),
        as_json,
    )
    if job.counts.predicted:
        say("`aspectkg attributes --status predicted` lists them.")
