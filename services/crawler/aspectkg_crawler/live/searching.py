"""One entity's searches: those to make, and those whose stored answers stand."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import takewhile

from aspectkg.articles import Article, Placement, Section
from aspectkg.errors import InvalidInputError
from aspectkg.harvesting import Engine
from aspectkg.names import digest, fold
from aspectkg_crawler.live.context import Context
from aspectkg_crawler.live.files import Picture, look_up
from aspectkg_crawler.live.ledger import Answer, Ledger
from aspectkg_crawler.live.queries import QueryWriter
from aspectkg_crawler.live.taking import Taker, Wanted

_SCORE_PER_RANK = 0.9


@dataclass
class Search:
    key: str
    section: int
    engine: Engine
    wordings: list[str]
    """Those still to try. Empty if the stored answer stands."""
    stored: list[Placement]
    files: list[str]
    """What the stored answer names."""
    options: str
    wanted: list[Wanted] = field(default_factory=list)
    is_new: bool = False

    def answer(self, shown: set[str]) -> Answer:
        if not self.is_new:
            lost = any(one.failed and not one.taken for one in self.wanted)
            return Answer("" if lost else self.options, [f for f in self.files if f in shown])
        complete = not any(one.failed for one in self.wanted)
        files = [one.placement.file for one in self.wanted if one.taken]
        return Answer(self.options if complete else "", files)


class Searcher:
    def __init__(self, context: Context, taker: Taker) -> None:
        self._context = context
        self._taker = taker
        self._asked: dict[tuple[Engine, str], Future[list[Picture]]] = {}
        self._options = digest(
            context.request.model_dump_json(
                include={"results_per_query", "safe_search"}
                | {"allow_non_free", "allow_unknown_licence"}
            )
        )
        self.searches: list[Search] = []
        self.failed = False
        self.held_over: list[tuple[int, Wanted]] = []
        """By section, what earlier searches found. It stays for as long as any search fails."""

    def start(self, article: Article, stored: Article | None, ledger: Ledger) -> None:
        """An engine that the request leaves out is not asked, and keeps what it found before."""
        request = self._context.request
        if not request.engines and not ledger.answers:
            return
        writer = QueryWriter(article)
        before = {
            _folded(section): {p.file: p for p in section.images}
            for section in (stored.sections if stored else [])
        }
        named = [file for answer in ledger.answers.values() for file in answer.files]
        blocked = set(self._context.harvested.blocked(named)) if named else set()
        for index, section in enumerate(article.sections):
            path = _folded(section)
            shown = before.get(path, {})
            own = {placement.file for placement in section.images}
            for query in writer.queries(section, request.queries_per_aspect):
                for name, engine in self._context.engines.items():
                    wordings = engine.wordings(query)
                    key = digest(name, *wordings[:1], *path)
                    answer = ledger.answers.get(key, Answer("", []))
                    files = [file for file in answer.files if file not in blocked]
                    kept = [shown[f] for f in files if f in shown and shown[f].origin == "search"]
                    intact = (own | {placement.file for placement in kept}).issuperset(files)
                    options = answer.options if intact else ""
                    if name not in request.engines or options == self._options:
                        wordings = []
                    if wordings or key in ledger.answers:
                        search = Search(key, index, name, wordings, kept, files, options)
                        self.searches.append(search)
                        self._ask(search)

    def collect(self, article: Article, stored: Article | None) -> None:
        """Starts each answer's downloads as it arrives."""
        while waiting := [search for search in self.searches if search.wordings]:
            for search in waiting:
                self._receive(search)
        standing = [search for search in self.searches if not search.is_new]
        kept = [(search.section, p) for search in standing for p in search.stored]
        others = _other_results(stored, article, kept) if stored and self.failed else []
        files = [p.file for _, p in [*kept, *others] if _is_on_commons(p)]
        current = look_up(self._context.commons, files)
        for search in standing:
            search.wanted = [_rechecked(placement, current) for placement in search.stored]
        self.held_over = [(index, _rechecked(placement, current)) for index, placement in others]
        wanted = [one for search in standing for one in search.wanted]
        self._taker.start([*wanted, *(one for _, one in self.held_over)])

    def _ask(self, search: Search) -> None:
        if search.wordings and (search.engine, search.wordings[0]) not in self._asked:
            engine, wording = search.engine, search.wordings[0]
            self._asked[engine, wording] = self._context.search_pools[engine].submit(
                self._context.engines[engine].search, wording
            )

    def _receive(self, search: Search) -> None:
        wording = search.wordings.pop(0)
        try:
            pictures = self._asked[search.engine, wording].result()
        except InvalidInputError as error:
            self._taker.report(f"{search.engine} search for '{wording}'", error)
            search.wordings, self.failed = [], True
            return
        if not pictures and search.wordings:
            self._ask(search)
            return
        search.wordings, search.is_new, search.options = [], True, self._options
        for rank, picture in enumerate(pictures, 1):
            found = {"origin": "search", "query": wording, "score": round(_SCORE_PER_RANK**rank, 4)}
            search.wanted.append(Wanted(picture.placement.model_copy(update=found), picture))
        self._taker.start(search.wanted)


def _folded(section: Section) -> tuple[str, ...]:
    return tuple(map(fold, section.path))


def _is_on_commons(found: Placement) -> bool:
    """The other engines' files are named by their URLs."""
    return "://" not in found.file


def _rechecked(stored: Placement, current: Mapping[str, Picture | InvalidInputError]) -> Wanted:
    """Only Commons can be asked about a batch of files."""
    if _is_on_commons(stored):
        return Wanted(stored, current[stored.file])
    return Wanted(stored, Picture(stored.model_copy(update={"download": stored.file}), stored.file))


def _other_results(
    stored: Article, article: Article, kept: list[tuple[int, Placement]]
) -> list[tuple[int, Placement]]:
    """The stored search results that are not among `kept`, each with its section in `article`."""
    placed = {(index, placement.file) for index, placement in kept}
    others = []
    for position, section in enumerate(stored.sections):
        if found := [p for p in section.images if p.origin == "search"]:
            index = _nearest(section, position, article.sections)
            others += [(index, p) for p in found if (index, p.file) not in placed]
    return others


def _nearest(old: Section, position: int, sections: list[Section]) -> int:
    """The aspect with its headings, else its text, else the closest in the tree and on the page."""
    old_path = _folded(old)

    def nearness(index: int) -> tuple[bool, bool, bool, int, int]:
        path = _folded(sections[index])
        shared = list(takewhile(lambda pair: pair[0] == pair[1], zip(path, old_path, strict=False)))
        same_text = bool(old.text) and sections[index].text == old.text
        return bool(path), path == old_path, same_text, len(shared), -abs(index - position)

    return max(range(len(sections)), key=nearness)
