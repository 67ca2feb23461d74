import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.crawler.test_sources_support import crawl, page, write


def lay_out(folder):
    write(folder, {"secret.jpg": "secret", "in-other/a.jpg": "secret", "in/.ssh/a.jpg": "secret"})
    inside = write(folder / "in", {"ok.jpg": "ok", "key": "secret", "big.jpg": "x" * 101})
    for name, target in {
        "out.jpg": folder / "secret.jpg",
        "up": folder,
        "loop": inside / "loop",
        "loop.jpg": inside / "loop.jpg",
        "key.jpg": inside / "key",
        "alias.jpg": inside / "ok.jpg",
    }.items():
        (inside / name).symlink_to(target)
    os.mkfifo(inside / "pipe.jpg")
    return inside


@pytest.mark.parametrize(
    ("src", "reason"),
    [
        ("../secret.jpg", "outside"),
        ("../absent.jpg", "outside"),
        ("../in-other/a.jpg", "outside"),
        ("..\\secret.jpg", "outside"),
        ("%2e%2e%2fsecret.jpg", "outside"),
        ("{top}/secret.jpg", "outside"),
        ("file://{top}/secret.jpg", "outside"),
        ("FILE://localhost{top}/secret.jpg", "outside"),
        ("file://server/share/a.jpg", "outside"),
        ("C:\\Users\\a.jpg", "outside"),
        ("out.jpg", "outside"),
        ("up/secret.jpg", "outside"),
        (".ssh/a.jpg", "outside"),
        ("//../secret.jpg", "remote"),
        ("//up/secret.jpg", "remote"),
        ("https://pictures.invalid/a.jpg", "remote"),
        ("key", "unsupported"),
        ("key.jpg", "unsupported"),
        ("pipe.jpg", "unsupported"),
        ("loop.jpg", "broken"),
        ("loop/../out.jpg", "broken"),
        ("ok.jpg%00.jpg", "missing"),
        ("big.jpg", "too_large"),
    ],
)
def test_a_page_cannot_reach_it(tmp_path, src, reason):
    html = page("Trap", src.format(top=tmp_path), "alias.jpg")
    result = crawl(write(lay_out(tmp_path), {"a.html": html}) / "a.html", max_image_bytes=100)
    assert result.reasons == [("image", reason)]
    assert result.stored == {b"ok"}


@pytest.fixture(scope="module")
def inside(tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("traps"))


STEPS = ["..", ".", "", "up", "loop", "in", "%2e%2e", "\0", "file:", ".ssh", "in-other", "x" * 300]


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.lists(st.sampled_from(STEPS), max_size=5),
    st.sampled_from(["secret.jpg", "out.jpg", "a.jpg", "key", "ok.jpg"]),
    st.sampled_from("/\\"),
)
def test_no_path_in_a_record_reads_a_secret(inside, steps, name, separator):
    record = {"name": "Trap", "images": [separator.join([*steps, name])]}
    result = crawl(write(inside, {"a.jsonl": json.dumps(record)}) / "a.jsonl")
    assert result.titles == ["Trap"]
    assert result.stored == (set() if result.problems else {b"ok"})


def test_a_page_saved_by_a_browser_reaches_only_its_own_pictures(tmp_path):
    html = page("Mill", "Mill_files/a.jpg", "passport.jpg", "Other_files/a.jpg")
    files = {"Mill_files/a.jpg": "ok", "passport.jpg": "secret", "Other_files/a.jpg": "secret"}
    result = crawl(write(tmp_path, files | {"Mill.html": html}) / "Mill.html")
    assert result.stored == {b"ok"}
    assert result.reasons == [("image", "outside")] * 2


@pytest.mark.parametrize("uploads", ["real", "absent", "link"])
@pytest.mark.parametrize("given", ["my.site/wiki/a.html", "my.site/wiki"])
def test_looking_like_a_mirror_opens_no_neighbours(tmp_path, uploads, given):
    sources = ["../../private/a.jpg", "../private/a.jpg", "//private/a.jpg", "/private/a.jpg"]
    html = page("Trap", *sources, "../../upload.wikimedia.org/a.jpg")
    files = {"private/a.jpg": "secret", "my.site/private/a.jpg": "secret"}
    write(tmp_path, files | {"my.site/wiki/a.html": html})
    if uploads == "real":
        write(tmp_path, {"upload.wikimedia.org/a.jpg": "ok"})
    elif uploads == "link":
        (tmp_path / "upload.wikimedia.org").symlink_to(tmp_path / "private")
    assert crawl(tmp_path / given).stored == ({b"ok"} if uploads == "real" else set())


def test_a_given_folder_is_open_to_all_its_pages(tmp_path):
    write(tmp_path, {"pages/a.html": page("Mill", "../shared/a.jpg"), "shared/a.jpg": "ok"})
    result = crawl(tmp_path)
    assert (result.titles, result.stored) == (["Mill"], {b"ok"})


def test_links_in_a_folder_do_not_lead_out_of_it(tmp_path):
    write(tmp_path, {"out/a.html": page("Secret"), "out/a.jpg": "secret", "in/Fox/a.jpg": "ok"})
    for name, target in {"a.html": "out/a.html", "Owl": "out", "Fox/b.jpg": "out/a.jpg"}.items():
        (tmp_path / "in" / name).symlink_to(tmp_path / target)
    (tmp_path / "in/Fox/again").symlink_to(tmp_path / "in")
    result = crawl(tmp_path / "in")
    assert (result.titles, result.stored) == (["Fox"], {b"ok"})
    assert [found.reason for found in result.problems] == ["outside"] * 3
