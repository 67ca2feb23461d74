import io
import os
import subprocess
import sys

from PIL import Image
from skimage import data

TEXTS = ["a cat", "", "A  Rocket's launch, 1969 — café &amp; 東京 🚀!", "an astronaut " * 30]
OFFLINE_AUDIT = (
    "sys.addaudithook(lambda event, _: event in ('socket.getaddrinfo', 'socket.connect')"
    " and print(event))\n"
)


def cosines(a, b):
    return (a * b).sum(axis=-1)


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def photographs():
    """A cat, a rocket, an astronaut and a cup of coffee."""
    loaders = (data.chelsea, data.rocket, data.astronaut, data.coffee)
    return [saved(Image.fromarray(load()), "JPEG") for load in loaders]


def python(code, **environment):
    """Runs code in a new process, with the service and its settings imported."""
    imports = "import sys\nfrom aspectkg_embedding.service import EmbeddingService, Settings\n"
    return subprocess.run(
        [sys.executable, "-c", imports + code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
