"""Answering files of requests, a batch at a time."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import typer
from pydantic import BaseModel, ValidationError

from aspectkg.batching import batches
from aspectkg.eal_dataset import Example, read_examples
from aspectkg.errors import InvalidInputError
from aspectkg.formats.json_lines import read_lines
from aspectkg.graph import MAX_BATCH_CHARS, Graph
from aspectkg.linking import AnnotateRequest, Failure, answer_valid
from aspectkg.settings import MIB, load_settings
from aspectkg.whole import whole_file
from aspectkg_cli.output import count, print_json, print_result, progress, say, say_problems

R = TypeVar("R", bound=AnnotateRequest)

_BATCH = 128


def _requests(file: Path, kind: type[R], defaults: Mapping[str, object]) -> Iterator[R | Failure]:
    for line in read_lines(file, load_settings().max_page_bytes):
        try:
            yield kind.model_validate({**defaults, **line.parse()})
        except ValidationError as error:
            yield Failure(error=InvalidInputError.of_fields(error.errors(), line.place).info)
        except InvalidInputError as error:
            yield Failure(error=type(error)(f"{line.place}: {error}").info)


def answer_file(
    file: Path,
    kind: type[R],
    defaults: Mapping[str, object],
    answer: Callable[[Sequence[R]], Sequence[BaseModel]],
) -> None:
    """Prints a line of JSON for each request, in order: its answer, or its error."""
    done = failed = 0
    with progress("Linking") as show:
        for batch in batches(
            _requests(file, kind, defaults),
            _BATCH,
            lambda item: 0 if isinstance(item, Failure) else len(item.text),
            MAX_BATCH_CHARS,
        ):
            for result in answer_valid(batch, answer):
                failed += isinstance(result, Failure)
                print_json(result)
            done += len(batch)
            show(count(done, "text"))
    say(f"Done: {count(done - failed, 'text')} answered, {count(failed, 'problem')}.")
    if done == failed:
        raise typer.Exit(1)


def _weight(example: Example) -> int:
    """Keeps a batch within the limit on contexts, and its candidates within a request's size."""
    content = sum(len(c.aspect_content.content) for c in example.candidate_aspects)
    return max(len(example.context.paragraph.content), content * MAX_BATCH_CHARS // (8 * MIB))


def write_run(graph: Graph, dataset: Path, run: Path, as_json: bool) -> None:
    problems: list[str] = []
    seen: set[str] = set()

    def examples() -> Iterator[Example]:
        for item in read_examples(dataset, load_settings().max_page_bytes):
            if isinstance(item, Failure):
                problems.append(item.error.message)
            elif item.id in seen:
                problems.append(f"The id {item.id} is repeated; only its first record is ranked.")
            else:
                seen.add(item.id)
                yield item

    ranked = 0
    with whole_file(run) as draft, draft.open("w", encoding="utf-8") as file:
        with progress("Ranking") as show:
            for batch in batches(examples(), _BATCH, _weight, MAX_BATCH_CHARS):
                for result in graph.rank(batch):
                    if isinstance(result, Failure):
                        problems.append(result.error.message)
                        continue
                    ranked += 1
                    for rank, hit in enumerate(result.aspects, 1):
                        # Scorers read single precision, in which small probabilities would tie.
                        score = math.log(max(hit.score, 1e-300))
                        file.write(f"{result.id} Q0 {hit.id} {rank} {score:.6f} aspectkg\n")
                show(count(ranked, "record"))
        say_problems(problems)
        if not ranked:
            raise InvalidInputError(
                f"{dataset} holds no eal-dataset-2020 record that can be ranked."
            )
    done = f"{count(ranked, 'record')} ranked, {count(len(problems), 'problem')}"
    written = {"run": str(run), "ranked": ranked, "problems": problems}
    print_result(written, f"Done: {done}. Wrote {run}.", as_json)
