import io
from contextlib import contextmanager

from PIL import Image

from aspectkg.articles import Harvest, Placement
from aspectkg.jobs import JobRequest
from aspectkg.settings import Settings
from aspectkg_cli.wiring import Embedded
from aspectkg_pipeline import steps
from aspectkg_pipeline.threads import Threads


@contextmanager
def opened(folder, settings=None):
    """A graph, and the services behind it."""
    folder.mkdir(exist_ok=True)
    embedded = Embedded.shared(folder, settings or Settings())
    with embedded.application as graph:
        embedded.claim()
        yield graph, embedded.services


def altered(data, crop=0.0):
    image = Image.open(io.BytesIO(data)).convert("RGB")
    width, height = image.size
    file = io.BytesIO()
    image.crop((crop * width, 0, width, height)).save(file, "JPEG", quality=70)
    return file.getvalue()


def searched(image_id):
    return Placement(file=image_id, location="", image_id=image_id, origin="search")


def store(services, articles):
    """Stores articles as a build that is killed before it rates them would."""
    job = services.jobs.create(JobRequest(kind="build"))
    steps.store(Threads(services, job.id).work, [Harvest(article=article) for article in articles])
    services.jobs.set_status(job.id, "interrupted")
