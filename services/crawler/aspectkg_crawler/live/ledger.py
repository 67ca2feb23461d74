"""What one harvest of an article tells the next, through `Article.ledger`."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Answer:
    options: str
    """A digest of the options that it was asked with. Empty if it must be asked again."""
    files: list[str]


@dataclass
class Ledger:
    files: list[str] = field(default_factory=list)
    """Every file that the page shows, whether or not it was taken."""
    types: list[str] = field(default_factory=list)
    """The names that requests gave, as opposed to Wikidata's."""
    answers: dict[str, Answer] = field(default_factory=dict)

    @classmethod
    def read(cls, entries: list[str]) -> "Ledger":
        ledger = cls()
        for entry in entries:
            kind, _, rest = entry.partition(":")
            if kind == "file":
                ledger.files.append(rest)
            elif kind == "type":
                ledger.types.append(rest)
            elif kind == "search":
                search, options, files = rest.split(":", 2)
                ledger.answers[search] = Answer(options, json.loads(files))
        return ledger

    def entries(self) -> list[str]:
        searches = (
            f"search:{search}:{answer.options}:{json.dumps(answer.files, ensure_ascii=False)}"
            for search, answer in self.answers.items()
        )
        return sorted(
            {
                *(f"file:{file}" for file in self.files),
                *(f"type:{t}" for t in self.types),
                *searches,
            }
        )
