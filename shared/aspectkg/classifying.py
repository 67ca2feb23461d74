"""Choosing among allowed values for a record."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field, field_validator

from aspectkg.batching import batches
from aspectkg.names import fold

RECORDS_PER_CALL = 256
MOST_LABELS = 200
_CHARS_PER_CALL = 200_000

Method = Literal["combined", "paper"]
KnowledgeId = Annotated[str, Field(pattern=r"^[a-z]+-[0-9a-f]{16}$")]


class KnowledgeFiles(BaseModel):
    """What a job of kind `knowledge` indexes. Its report's model lists the ids as `knowledge`."""

    thesaurus: str = ""
    """SKOS."""
    conceptnet: str = ""
    numberbatch: str = ""
    wordnet: str = ""
    """The folder with `data.noun` and `index.noun`."""
    language: str = Field("en", pattern=r"^[a-z]{2,3}$")
    """Only this language is kept of ConceptNet and Numberbatch."""

    def paths(self) -> dict[str, str]:
        return {kind: path for kind, path in self if path and kind != "language"}

    def renamed(self, rename: Callable[[str], str]) -> "KnowledgeFiles":
        return self.model_copy(update={kind: rename(path) for kind, path in self.paths().items()})


class Scheme(BaseModel):
    """The allowed values, and how to choose among them."""

    labels: list[Annotated[str, Field(max_length=200)]] = Field(max_length=MOST_LABELS)
    language: str = Field("en", pattern=r"^[a-z]{2,3}$")
    """Of the labels."""
    knowledge: list[KnowledgeId] = Field([], max_length=8)
    """Ids that `index_knowledge` gave."""
    method: Method = "combined"
    hops: int = Field(2, ge=0, le=3)
    best_guess: bool = False
    """Answer even without evidence."""
    several: bool = False
    """Give every label that has enough evidence, not only the best."""
    prior: dict[str, Annotated[float, Field(ge=0, le=1e9)]] = {}
    """How common each label is, for `best_guess`. By default, as among the other answers."""

    @field_validator("labels")
    @classmethod
    def _distinct(cls, labels: list[str]) -> list[str]:
        labels = [label.strip() for label in labels]
        if len(labels) < 2 or not all(map(fold, labels)):
            raise ValueError("give at least two labels, none of them empty")
        if len(set(map(fold, labels))) < len(labels):
            raise ValueError("a label is given twice")
        return labels


class Described(BaseModel):
    """A record, as the classifier sees it."""

    texts: list[str] = Field([], fail_fast=True)
    image_vectors: list[list[float]] = Field([], fail_fast=True)
    """From the graph's image model."""


class Evidence(BaseModel):
    words: str
    """As the record has them. Empty for a text or picture as a whole, and for a guess."""
    source: str
    """label, thesaurus, conceptnet, wordnet, encoder, image, head or prior."""
    path: list[str] = []
    """From the words to the label: terms, with the relations between them."""
    weight: float = 0

    def __str__(self) -> str:
        how = " > ".join(self.path)
        return f"{self.words} ({self.source}{how and ': '}{how})".strip()


class LabelPrediction(BaseModel):
    label: str
    confidence: float
    evidence: list[Evidence] = []
    uri: str = ""
    """The label's concept in the thesaurus."""
    guessed: bool = False
    """Only `best_guess` gives it."""


class Classification(BaseModel):
    predictions: list[LabelPrediction] = []
    """The best first. Empty where there is no evidence."""


def classify_all(
    classify: Callable[[Scheme, Sequence[Described]], list[Classification]],
    scheme: Scheme,
    records: Sequence[Described],
) -> list[Classification]:
    """Any number of records, each distinct one once. Guesses follow the others' answers."""
    keys = [record.model_dump_json() for record in records]
    distinct = dict(zip(keys, records, strict=True))

    def ask(asked: Scheme, wanted: Sequence[str]) -> dict[str, Classification]:
        calls = batches(wanted, RECORDS_PER_CALL, len, _CHARS_PER_CALL)
        found = [a for call in calls for a in classify(asked, [distinct[key] for key in call])]
        return dict(zip(wanted, found, strict=True))

    needs_prior = scheme.best_guess and not scheme.prior
    first = scheme.model_copy(update={"best_guess": False}) if needs_prior else scheme
    answers = ask(first, sorted(distinct))
    if needs_prior:
        prior = dict.fromkeys(scheme.labels, 0.0)
        for answer in answers.values():
            for best in answer.predictions[:1]:
                prior[best.label] += 1
        unanswered = [key for key, answer in answers.items() if not answer.predictions]
        answers |= ask(scheme.model_copy(update={"prior": prior}), unanswered)
    return [answers[key] for key in keys]
