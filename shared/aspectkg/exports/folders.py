"""The paper's layout, `Entity/Aspect/.../picture`, with the credits as records that build reads."""

import re
import unicodedata
from dataclasses import dataclass, field
from itertools import count, groupby
from pathlib import Path
from typing import Any

import orjson

from aspectkg import layout
from aspectkg.domain import Credit
from aspectkg.exports.reading import EVERYTHING, Exported, Item, OnProgress, Selection, items
from aspectkg.filters import select
from aspectkg.graph import Graph
from aspectkg.names import digest, fold
from aspectkg.sources import Source
from aspectkg.whole import whole_folder

CREDITS = "credits.jsonl"
_LONGEST_BYTES = 80
_FILE_DIGITS = 32
# Names match by their NFKC form, in which a full-width sign is the plain one again.
_FULL_WIDTH = {ord(sign): ord(sign) + 0xFEE0 for sign in '<>:"/\\|?*'}
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069_]")
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|clock\$|con(in|out)\$|(com|lpt)[\d¹²³]) *(\.|$)")
_LIKE_A_FILE = re.compile(rf"(?i){re.escape(CREDITS)}|[0-9a-f]{{{_FILE_DIGITS}}}\..*")


def safe_name(name: str) -> str:
    """Valid on Linux, macOS and Windows. `build` takes an underscore for a space, and drops it."""
    name = unicodedata.normalize("NFC", _INVISIBLE.sub(" ", name)).translate(_FULL_WIDTH)
    name = " ".join(name.split()).encode()[:_LONGEST_BYTES].decode(errors="ignore").strip()
    name = name if fold(name) else "Untitled"
    if _DEVICE.match(name) or _LIKE_A_FILE.fullmatch(name) or layout.is_passed_over(name):
        name = f"_{name}"
    return f"{name}_" if name.endswith(".") or layout.is_telling(name) else name


class Siblings:
    """Folders' names that differ on any file system, and for `build`."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def add(self, name: str, identity: str) -> str:
        attempts = count()
        chosen = safe = safe_name(name)
        # Windows compares in upper case, where the dotless i is an I.
        while (key := fold(fold(chosen).upper())) in self._taken:
            chosen = f"{safe} ({digest(identity, str(next(attempts)))[:8]})"
        self._taken.add(key)
        return chosen


@dataclass
class _Folder:
    name: str
    path: Path
    """Within the export."""
    images: dict[str, dict[str, Any]] = field(default_factory=dict)
    children: dict[str, "_Folder"] = field(default_factory=dict)
    names: Siblings = field(default_factory=Siblings)

    def beneath(self, headings: list[str]) -> "_Folder":
        if not headings:
            return self
        if (key := fold(headings[0])) not in self.children:
            self.children[key] = _Folder(headings[0], self.path / self.names.add(headings[0], key))
        return self.children[key].beneath(headings[1:])

    def record(self) -> dict[str, Any]:
        aspects = [child.record() for child in self.children.values()]
        return {"name": self.name, "images": list(self.images.values()), "aspects": aspects}


def write_folders(
    graph: Graph, out: Source, selection: Selection = EVERYTHING, *, on_progress: OnProgress = None
) -> Exported:
    """A picture lies, as it was harvested, in the folder of each aspect that has it."""
    done, names = Exported(out=str(out)), Siblings()
    with whole_folder(Path(out)) as draft, (draft / CREDITS).open("wb") as credits:
        found = items(graph, selection, done, on_progress)
        for entity, own in groupby(found, lambda item: item.entity):
            top = _Folder(entity.name, Path(names.add(entity.name, entity.id)))
            for item in own:
                _place(item, top, draft)
            record = {"id": entity.id, "language": entity.language, "types": entity.types}
            credits.write(orjson.dumps(record | top.record()) + b"\n")
    return done


def _place(item: Item, top: _Folder, root: Path) -> None:
    for link in item.image.links:
        folder = top.beneath(link.path)
        alone = select(item.image.model_copy(update={"links": [link]}), [])
        if alone and item.image.id not in folder.images:
            file = folder.path / f"{item.image.id[:_FILE_DIGITS]}{item.suffix}"
            (root / folder.path).mkdir(parents=True, exist_ok=True)
            (root / file).write_bytes(item.data)
            credit = alone.model_dump(include={"id", "credit", *Credit.model_fields})
            folder.images[item.image.id] = {"path": file.as_posix(), **credit}
