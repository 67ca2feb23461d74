"""What `classify`, `train` and `evaluate` are told of an attribute and its values."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from aspectkg.classifying import Method, Scheme
from aspectkg.errors import InvalidInputError, checked
from aspectkg.graph import Graph
from aspectkg.job_api import OnProgress
from aspectkg.jobs import Job
from aspectkg_cli.options import (
    panel,
)

_attribute = panel("Classifying")

LabelsOption = Annotated[str, _attribute("The allowed values, with commas between them.")]
LanguageOption = Annotated[str, _attribute("Of the labels, such as en or es.")]
TextColumnsOption = Annotated[
    list[str] | None,
    _attribute("With descriptions; `text` by default. Repeatable.", "--text-column"),
]
ThesaurusOption = Annotated[
    Path | None, _attribute("A SKOS file with the labels' concepts.", exists=True, dir_okay=False)
]
ConceptNetOption = Annotated[
    Path | None, _attribute("A dump of its assertions.", exists=True, dir_okay=False)
]
NumberbatchOption = Annotated[
    Path | None, _attribute("Word vectors, as text.", exists=True, dir_okay=False)
]
WordNetOption = Annotated[
    Path | None, _attribute("The folder with data.noun.", exists=True, file_okay=False)
]
BestGuessOption = Annotated[bool, _attribute("Answer without evidence too.", "--best-guess")]
MethodOption = Annotated[Method, _attribute("The default, or the paper's alone.")]
PropertyOption = Annotated[
    str | None,
    _attribute("The property or column that has the true values.", "--property", "--label-column"),
]
CollectionOption = Annotated[str | None, _attribute("Only this collection's records.")]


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
