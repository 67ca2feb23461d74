"""Opens the model that the settings name, by the quickest route that fits it."""

from aspectkg.settings import Settings
from aspectkg_embedding import hardware, recipe
from aspectkg_embedding.plain import PlainModel
from aspectkg_embedding.towers import Model


def open_model(settings: Settings) -> Model:
    chosen = hardware.choose(settings)
    if known := recipe.load(settings.image_model):
        return PlainModel(known, chosen)

    from aspectkg_embedding import checkpoint, describing, stock  # These import open_clip.

    found = checkpoint.find(settings.image_model)
    if described := describing.describe(found):
        recipe.save(settings.image_model, described)
        return PlainModel(described, chosen)
    return stock.StockModel(found, chosen)
