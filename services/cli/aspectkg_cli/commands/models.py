"""`aspectkg models`."""

import io

from aspectkg.errors import needs_extra
from aspectkg.settings import load_settings
from aspectkg_cli.options import JsonOption
from aspectkg_cli.output import print_json, print_table


def models(as_json: JsonOption = False) -> None:
    with needs_extra("models"):
        from PIL import Image

        from aspectkg_embedding.classifier import ClassifierService
        from aspectkg_embedding.multilingual import MultilingualService
        from aspectkg_embedding.objects.service import DetectorService
        from aspectkg_embedding.service import EmbeddingService

    settings, picture = load_settings(), io.BytesIO()
    Image.new("RGB", (64, 64)).save(picture, "PNG")
    embedder = EmbeddingService(settings)
    embedder.load()
    MultilingualService(settings).embed_multilingual(["text"])
    ClassifierService(settings).classify_images([picture.getvalue()])
    DetectorService(embedder, settings).detect([picture.getvalue()], 1)
    names = {name: value for name, value in settings if name.endswith("_model")}
    if as_json:
        print_json(names)
    else:
        print_table(names.items())
