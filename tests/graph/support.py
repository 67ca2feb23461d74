import hashlib
import io
import json
import random

from PIL import Image


def picture(seed):
    """A small PNG that is the same for the same seed."""
    file = io.BytesIO()
    Image.frombytes("RGB", (4, 4), random.Random(seed).randbytes(48)).resize((120, 120)).save(
        file, "PNG"
    )
    return file.getvalue()


def image_id(seed):
    return hashlib.sha256(picture(seed)).hexdigest()


def write_page(file, title, sections, *, revision=1, item=None, language="en", redirect=None):
    """A saved page. `sections` maps a path such as "A>B" ("" is the lead) to pictures' seeds."""
    file.parent.mkdir(parents=True, exist_ok=True)
    config = {
        "wgPageName": title.replace(" ", "_"),
        "wgTitle": title,
        "wgNamespaceNumber": 0,
        "wgRevisionId": revision,
        "wgPageContentLanguage": language,
        "wgWikibaseItemId": item,
        "wgRedirectedFrom": redirect,
    }
    config = {name: value for name, value in config.items() if value is not None}
    body = []
    for path, seeds in sections.items():
        if path:
            level, heading = path.count(">") + 2, path.split(">")[-1].strip()
            body.append(f'<div class="mw-heading"><h{level}>{heading}</h{level}></div>')
        body.append(f"<p>About {path or title}, in revision {revision}.</p>")
        for seed in seeds:
            if not (file.parent / f"{seed}.png").exists():
                (file.parent / f"{seed}.png").write_bytes(picture(seed))
            body.append(
                f'<figure typeof="mw:File/Thumb"><a href="/wiki/File:{seed}.png">'
                f'<img src="{seed}.png" width="220" height="220"></a>'
                f"<figcaption>Picture {seed}</figcaption></figure>"
            )
    url = f"https://{language}.wikipedia.org/wiki/{config['wgPageName']}"
    file.write_text(
        f'<html lang="{language}"><head><link rel="canonical" href="{url}">'
        f"<script>RLCONF={json.dumps(config, separators=(',', ':'))};</script></head><body>"
        f'<h1 id="firstHeading">{title}</h1><div id="mw-content-text">'
        f'<div class="mw-parser-output">{"".join(body)}</div></div></body></html>'
    )
    return file


def write_records(file, *records, seeds=()):
    file.parent.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (file.parent / f"{seed}.png").write_bytes(picture(seed))
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def ids(page):
    return [image.id for image in page.images]


def stored_files(folder):
    return {path.name for path in folder.glob("blobs/images/*/*")}


def contents(graph):
    """All that a graph says of its entities, without a model."""
    return {
        entity.id: {
            "entity": graph.entity(entity.id).model_dump(mode="json"),
            "aspects": [
                graph.aspect(entity.id, aspect.id).model_dump(mode="json")
                for aspect in graph.aspects(entity.id).aspects
            ],
            "images": [image.model_dump(mode="json") for image in graph.iter_images(entity.id)],
        }
        for entity in graph.iter_entities()
    }


def searchable(graph):
    """The images that a filtered search finds for each entity."""
    return {
        entity.id: sorted(ids(graph.search("anything", entity=entity.id, limit=1000)))
        for entity in graph.iter_entities()
    }


def enrichments(graph):
    return [page.model_dump(mode="json") for page in (graph.all_instances(), graph.attributes())]
