"""Opens the model that the settings name."""

from aspectkg.settings import Settings
from aspectkg_embedding import checkpoint, hardware
from aspectkg_embedding.stock import StockModel


def open_model(settings: Settings) -> StockModel:
    return StockModel(checkpoint.find(settings.image_model), hardware.choose(settings))
