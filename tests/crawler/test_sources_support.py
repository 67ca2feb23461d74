"""Builds small sources, and reads them through the crawler service."""

from dataclasses import dataclass

from obstore.store import MemoryStore

from aspectkg.blobs import BlobStore
from aspectkg.names import fold
from aspectkg.settings import Settings
from aspectkg_crawler.service import CrawlerService


@dataclass
class Result:
    articles: list
    problems: list
    blobs: BlobStore

    @property
    def titles(self):
        return [article.title for article in self.articles]

    @property
    def reasons(self):
        return [(problem.kind, problem.reason) for problem in self.problems]

    @property
    def stored(self):
        return {self.blobs.get_image(image) for image in self.blobs.image_ids()}

    def pictures(self, index=0):
        """The bytes in each section of an article."""
        return {
            tuple(section.path): [
                self.blobs.get_image(placement.image_id) if placement.image_id else None
                for placement in section.images
            ]
            for section in self.articles[index].sections
        }


def crawl(source, **settings):
    blobs = BlobStore(MemoryStore())
    harvests = list(CrawlerService(blobs, Settings(**settings)).read(str(source), offline=True))
    articles = [harvest.article for harvest in harvests if harvest.article]
    for harvest in harvests:
        harvest.model_dump_json()
    for article in articles:
        paths = [tuple(map(fold, section.path)) for section in article.sections]
        assert paths[0] == ()
        assert len(set(paths)) == len(paths)
        assert all(path[:-1] in paths[:index] for index, path in enumerate(paths) if index)
    return Result(articles, [found for harvest in harvests for found in harvest.problems], blobs)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def page(title, *sources):
    figures = "".join(
        f'<figure typeof="mw:File/Thumb"><a href="/wiki/File:Picture_{number}.jpg">'
        f'<img src="{src}" width="220" height="160"></a><figcaption>A view</figcaption></figure>'
        for number, src in enumerate(sources)
    )
    return (
        f'<!DOCTYPE html><html lang="en"><body><h1 id="firstHeading">{title}</h1>'
        f'<div id="mw-content-text"><p>About {title}.</p><h2>Views</h2><p>Some views.</p>'
        f"{figures}</div></body></html>"
    )


def stub(target):
    return f'<html><head><meta http-equiv="refresh" content="0; url={target}"></head></html>'
