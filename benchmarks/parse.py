"""Times page parsing beside mwparserfromhtml and BeautifulSoup: `python -m benchmarks.parse`.

Each contender starts from a page's HTML and ends with its sections, text, links and images.
The two baselines do less than `parse_page`: no link offsets, metadata or appendix rules.
"""

import gc
import json
import time
from collections.abc import Callable
from pathlib import Path

import mwparserfromhtml
from bs4 import BeautifulSoup

from aspectkg_crawler.wiki import NotAnArticleError, parse_page
from benchmarks.data import wikipedia

ROUNDS = 3
HEADINGS = ("h2", "h3", "h4", "h5", "h6")
FURNITURE = frozenset(
    ("reference", "reflist", "references", "navbox", "sidebar", "hatnote", "mw-editsection", "toc")
)


def with_aspectkg(html: str) -> object:
    try:
        return parse_page(html)
    except NotAnArticleError as refusal:
        return refusal


def with_mwparserfromhtml(html: str) -> object:
    stew = mwparserfromhtml.Article(html).wikistew
    return (
        [heading.title for heading in stew.get_headings()],
        list(stew.to_plaintext({"Citation", "Reference", "Navigational", "Infobox"}, set())),
        [link.title for link in stew.get_wikilinks()],
        [(image.title, image.caption) for image in stew.get_images()],
    )


def with_beautifulsoup(html: str) -> object:
    soup = BeautifulSoup(html, "lxml")
    body = soup.find(id="mw-content-text") or soup
    # One pass in Python is quicker here than a CSS selector list.
    for tag in body.find_all(True):
        if tag.name == "style" or not FURNITURE.isdisjoint(tag.get("class") or ()):
            tag.extract()
    sections: list[tuple[str, list[object]]] = [("", [])]
    for tag in body.find_all([*HEADINGS, "p", "li", "tr", "a", "img"]):
        if tag.name in HEADINGS:
            sections.append((tag.get_text(), []))
        elif tag.name == "a":
            sections[-1][1].append((tag.get("href"), tag.get_text()))
        elif tag.name == "img":
            frame = tag.find_parent(["figure", "div"])
            caption = frame and (frame.find("figcaption") or frame.find(class_="thumbcaption"))
            sections[-1][1].append((tag.get("src"), caption and caption.get_text()))
        else:
            sections[-1][1].append(" ".join(tag.get_text().split()))
    return sections


def read(paths: list[Path]) -> list[str]:
    return [path.read_text(encoding="utf-8", errors="replace") for path in sorted(paths)]


def page_sets() -> dict[str, tuple[list[str], bool]]:
    """Each set's pages, and whether they are Parsoid's, which mwparserfromhtml requires."""
    markups = wikipedia("markups")
    dumps = read(list((markups / "enterprise").glob("*.ndjson")))
    lines = [line for dump in dumps for line in dump.split("\n") if line]
    return {
        "Parsoid": (read(list((markups / "parsoid").rglob("*.html"))), True),
        "Enterprise dumps": ([json.loads(line)["article_body"]["html"] for line in lines], True),
        "Read view, 2016 to 2023": (read(list(wikipedia("with-images").rglob("*.html"))), False),
        "Read view, 2025": (read(list((markups / "read-view-2025").rglob("*.html"))), False),
    }


def best_seconds(contenders: list[Callable[[str], object]], pages: list[str]) -> list[float]:
    """Contenders take turns, so that a slow spell of the machine falls on them all."""
    best = [float("inf")] * len(contenders)
    for _ in range(ROUNDS):
        for place, contender in enumerate(contenders):
            gc.collect()
            start = time.process_time()
            for page in pages:
                contender(page)
            best[place] = min(best[place], time.process_time() - start)
    return best


def main() -> None:
    print(f"CPU milliseconds a page, best of {ROUNDS}, and how many times `parse_page`'s that is\n")
    print("| Markup | Pages | MB | parse_page | BeautifulSoup + lxml | mwparserfromhtml |")
    print("|---|---|---|---|---|---|")
    for name, (pages, is_parsoid) in page_sets().items():
        contenders = [with_aspectkg, with_beautifulsoup, *[with_mwparserfromhtml] * is_parsoid]
        ours, *theirs = (1000 * best / len(pages) for best in best_seconds(contenders, pages))
        cells = [f"{ours:.1f}", *(f"{other:.1f} ({other / ours:.1f}×)" for other in theirs)]
        cells += ["reads only Parsoid"] * (not is_parsoid)
        size = sum(len(page.encode()) for page in pages) / 1e6
        print(f"| {name} | {len(pages)} | {size:.1f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
