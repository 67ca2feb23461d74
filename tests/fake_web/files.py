"""Files: their `imageinfo`, Commons' search, and the media host."""

import hashlib
import re
from urllib.parse import unquote

from tests.fake_web.messages import ApiError, Reply, integer, not_found, values
from tests.fake_web.pictures import resized
from tests.fake_web.world import UPLOADED, WIDTHS, in_url, mime_of

TERM = re.compile(r'(-?)(?:(filetype|filemime|haswbstatement|intitle|file\w+):)?("[^"]*"|\S+)')


def image_info(world, file, params):
    wanted = values(params, "iiprop", "timestamp|user")
    (width, height), media = file.size, world.urls["media"]
    wiki = world.urls["wikis"] + "/en" if file.local else world.urls["commons"]
    metadata = {"DateTime": "2024-05-01 12:00:00", "ObjectName": file.name.rpartition(".")[0]}
    metadata |= file.metadata | {"ImageDescription": file.description}
    kept = values(params, "iiextmetadatafilter") or metadata
    fields = {
        name: {"value": value, "source": "commons-desc-page", "hidden": ""}
        for name, value in metadata.items()
        if name in kept
    }
    size = {"size": len(file.original), "width": width, "height": height}
    page = f"{wiki}/wiki/File:{in_url(file.name)}"
    parts = {
        "timestamp": {"timestamp": UPLOADED},
        "user": {"user": "Uploader"},
        "size": size,
        "dimensions": size,
        "url": {"url": media + file.path(), "descriptionurl": page},
        "sha1": {"sha1": hashlib.sha1(file.original).hexdigest()},
        "mime": {"mime": file.mime},
        "mediatype": {"mediatype": "DRAWING" if file.is_svg else "BITMAP"},
        "canonicaltitle": {"canonicaltitle": f"File:{file.name}"},
        # PHP writes an empty mapping as a list.
        "extmetadata": {"extmetadata": fields or []},
    }
    if asked := integer(params, "iiurlwidth", 0, WIDTHS[-1]):
        if file.name in world.unscalable:
            info = f"Could not normalize image parameters for {in_url(file.name)}."
            raise ApiError("urlparamnormal", info)
        # The reported size is the one asked for, whatever the URL gives.
        url = media + file.path(next(step for step in WIDTHS if step >= asked))
        parts["url"] |= {"thumburl": url, "thumbwidth": asked}
        parts["url"]["thumbheight"] = round(asked * height / width)
    return {key: value for name in wanted for key, value in parts.get(name, {}).items()}


def words(text):
    """Roughly stemmed, with a space at each end so that phrases match whole words."""
    stems = (word.removesuffix("s") for word in re.findall(r"[^_\W]+", text.lower()))
    return f" {' '.join(stems)} "


def matches(query, text, file=None):
    def holds(operator, term):
        if not operator:
            needles = [term] if term.startswith('"') else re.findall(r"\w+", term)
            return all(words(needle) in words(text) for needle in needles)
        if file and operator == "filetype":
            return ("drawing" if file.is_svg else "bitmap") in term.lower()
        if file and operator == "filemime":
            return term.strip('"') in file.mime
        if file and operator == "haswbstatement":
            return f"P180={file.depicts}" in term.strip('"').split("|")
        return operator != "intitle" or words(term) in words(file.name if file else text)

    groups, joined = [], False
    for minus, operator, term in TERM.findall(query):
        if term not in ("OR", "AND") and re.search(r"\w", term):
            found = holds(operator, term) != bool(minus)
            groups.append((groups.pop() or found) if joined and groups else found)
        joined = term == "OR"
    return bool(groups) and all(groups)


def search(world, params, prefix, on_commons):
    """A batch of titles, its offset, and the offset of the next batch if there is one."""
    query = params.get(f"{prefix}search")
    if not query:
        raise ApiError("missingparam", f'The "{prefix}search" parameter must be set.')
    if len(query) > 300:
        raise ApiError("cirrussearch-query-too-long", "Search request is longer than 300.")
    titles = []
    if on_commons and "6" in values(params, f"{prefix}namespace"):
        titles = [
            f"File:{file.name}"
            for file in list(world.files.values())
            if not file.local and matches(query, f"{file.name} {file.description}", file)
        ]
    start = integer(params, f"{prefix}offset", 0, 10_000)
    end = start + integer(params, f"{prefix}limit", 10)
    return titles[start:end], start, end if end < len(titles) else None


def media(world, request):
    path = unquote(request.path)
    thumbnail = re.fullmatch(r".*/thumb/.*/([^/]+)/(\d+)px-[^/]+", path)
    file = world.file(thumbnail[1] if thumbnail else path.rpartition("/")[2])
    width = int(thumbnail[2]) if thumbnail else None
    if not file:
        return not_found()
    if thumbnail and (width not in WIDTHS or file.path(width) == file.path()):
        return Reply(b"Use a standard thumbnail size that is smaller than the original.", 400)
    if path != unquote(file.path(width)):
        return not_found()
    if not thumbnail:
        return Reply(file.original, kind=file.mime)
    data = resized(file.data, width, "PNG" if file.is_svg else None)
    return Reply(data, kind=mime_of(data))
