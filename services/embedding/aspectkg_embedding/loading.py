"""Opens the models that the settings name, each by the quickest route that fits it."""

from typing import Any

from aspectkg.settings import Settings
from aspectkg_embedding import bert_files, hardware, recipe
from aspectkg_embedding.bert import BertTower
from aspectkg_embedding.images import ImageEncoder
from aspectkg_embedding.plain import PlainModel
from aspectkg_embedding.towers import Model, SentenceTower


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


def open_image_encoder(model: Model, settings: Settings) -> ImageEncoder:
    device = hardware.choose(settings).device
    if device.type != "cuda":
        return ImageEncoder(model.image_tower(), settings)

    from aspectkg_embedding.gpu.encoder import GpuImageEncoder  # This imports torchvision.

    return GpuImageEncoder(model.image_tower(), settings, device)


def open_sentence_tower(settings: Settings) -> SentenceTower[Any]:
    chosen = hardware.choose(settings)
    if plain := bert_files.read(settings.text_model):
        return BertTower(plain, chosen)

    from aspectkg_embedding import stock_sentences  # This imports transformers.

    model = stock_sentences.load(settings.text_model)
    if downloaded := bert_files.read(settings.text_model):
        return BertTower(downloaded, chosen)
    return stock_sentences.StockSentenceTower(model, chosen)
