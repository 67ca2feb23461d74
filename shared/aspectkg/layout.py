"""Recognises the folders that browsers and mirroring tools make."""

import os
import re
from pathlib import Path

UPLOAD_HOST = "upload.wikimedia.org"

# Browsers name a page's folder of pictures in the user's language.
_COMPANION_ENDINGS = tuple(
    mark + word
    for mark in "_-."
    for word in (
        "files", "Dateien", "fichiers", "archivos", "arquivos", "ficheiros", "bestanden",
        "pliki", "filer", "soubory", "tiedostot", "elemei", "dosyalar", "fitxers",
    )
)  # fmt: skip
_HOST = re.compile(r"([a-z0-9-]+\.)+[a-z]{2,}([:_]\d+)?")
_WIKIMEDIA_HOST = re.compile(r"(.+\.)?wikimedia\.org|.+\.wikipedia\.org")
_HOST_MEDIA = ("api", "images", "static", "w")


def is_passed_over(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "hts-cache")


def is_companion(folder: Path) -> bool:
    """Whether its name is that of a saved page's pictures, even if the page is gone."""
    return folder.name.endswith(_COMPANION_ENDINGS)


def is_telling(name: str) -> bool:
    """Whether a folder of this name could pass for part of a saved page or a mirror."""
    return name == "wiki" or is_companion(Path(name)) or bool(_WIKIMEDIA_HOST.fullmatch(name))


def has_its_page(folder: Path) -> bool:
    stem = re.sub(r"[_.-][^_.-]+$", "", str(folder))
    suffixes = (".html", ".htm", ".HTML", ".HTM")
    return is_companion(folder) and any(os.path.lexists(stem + suffix) for suffix in suffixes)


def companions(page: Path) -> list[Path]:
    folders = (page.with_name(page.stem + ending) for ending in _COMPANION_ENDINGS)
    return [folder for folder in folders if is_folder(folder)]


def is_mirrored_host(folder: Path) -> bool:
    """A dot in the name is not enough: `Amazon.com` can be an entity of a picture tree."""
    return bool(
        _WIKIMEDIA_HOST.fullmatch(folder.name)
        or (
            _HOST.fullmatch(folder.name)
            and (is_folder(folder / "wiki") or is_folder(folder.parent / UPLOAD_HOST))
        )
    )


def mirrored_host(page: Path) -> Path | None:
    """`HOST` for a page in `HOST/wiki/`, or below it, as a title with a slash is."""
    for folder in page.parents:
        if folder.name == "wiki" and _HOST.fullmatch(folder.parent.name):
            return folder.parent
    return None


def mirror_media(host: Path) -> list[Path]:
    """The only folders of a mirror in which a wiki keeps pictures."""
    uploads = host.parent / UPLOAD_HOST
    return [uploads, *(host / name for name in _HOST_MEDIA)] if is_folder(uploads) else []


def is_folder(path: Path) -> bool:
    # Unlike Path.is_dir, this doesn't raise for a name that is too long or may not be read.
    return os.path.isdir(path)  # noqa: PTH112


def is_mirror_index(page: Path) -> bool:
    """HTTrack's own front page, which only points into the mirror."""
    return page.name == "index.html" and any(
        is_folder(page.parent / name) for name in (UPLOAD_HOST, "hts-cache")
    )
