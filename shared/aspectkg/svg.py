"""A program that draws the SVG on standard input as a PNG on standard output.

A few lines of SVG can ask for unbounded memory, time or stack, and the renderer can't be
interrupted, so each drawing gets a process of its own. It imports little, to start quickly.
"""

import gzip
import io
import re
import sys
from xml.etree import ElementTree

SIDE = 1024
MAX_SECONDS = 20
MAX_MEMORY = 1024**3
TOO_LARGE = 3
"""The exit status for input past a limit."""

_NAMESPACE = "http://www.w3.org/2000/svg"
# The renderer takes any other reference for a file's path.
_SELF_CONTAINED = re.compile(r"\s*(#[^/\\]*\Z|data:[\w/+;=. -]*,)")


def _self_contained(data: bytes) -> str:
    """The document with no DTD, and no reference to anything outside itself."""
    root = ElementTree.fromstring(data)
    if root.tag not in ("svg", f"{{{_NAMESPACE}}}svg"):
        raise ValueError(f"it holds <{root.tag.rpartition('}')[2]}>, not <svg>")
    for element in root.iter():
        if not element.tag.startswith("{"):
            element.tag = f"{{{_NAMESPACE}}}{element.tag}"
        for name, value in element.items():
            if name.endswith("href") and not _SELF_CONTAINED.match(value):
                del element.attrib[name]
    return ElementTree.tostring(root, encoding="unicode")


def _draw(data: bytes, max_bytes: int) -> bytes:
    import resvg_py

    if data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(max_bytes + 1)
        if len(data) > max_bytes:
            raise MemoryError(f"it unpacks to more than {max_bytes:,} bytes")
    # Text in a font that is not installed is drawn in the serif family, or else not at all.
    serif, sans_serif = ("DejaVu Serif", "DejaVu Sans") if sys.platform == "linux" else (None, None)
    return resvg_py.svg_to_bytes(
        _self_contained(data.lstrip()),
        width=SIDE,
        height=SIDE,
        dpi=96,
        serif_family=serif,
        sans_serif_family=sans_serif,
    )


def main() -> int:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        sys.stdout.buffer.write(_draw(sys.stdin.buffer.read(), int(sys.argv[1])))
    except Exception as error:
        print(str(error) or "out of memory", file=sys.stderr)
        return TOO_LARGE if isinstance(error, MemoryError | RecursionError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
