"""The ImageNet classifier. Nothing here imports torch until it is needed."""

from collections.abc import Sequence
from functools import partial
from threading import Lock

from aspectkg import pictures
from aspectkg.errors import ModelError
from aspectkg.settings import Settings
from aspectkg.similarity import IMAGENET_CLASSES
from aspectkg.vectors import ImageInfo, ImageVectors, Vectors
from aspectkg_embedding.service import OnDemand


class _TimmModel:
    def __init__(self, settings: Settings) -> None:
        import timm
        from huggingface_hub import try_to_load_from_cache
        from timm.data.config import resolve_model_data_config
        from timm.data.transforms_factory import create_transform

        from aspectkg_embedding import hardware

        name = settings.classifier_model
        source = name if name.startswith("local-dir:") else f"hf-hub:{name}"
        if source != name:
            # timm asks the hub for newer files even when it has them.
            files = [try_to_load_from_cache(name, f) for f in ("config.json", "model.safetensors")]
            if all(isinstance(file, str) for file in files):
                source = f"local-dir:{str(files[0]).removesuffix('config.json')}"
        self._device = hardware.choose(settings).device
        self._network = timm.create_model(source, pretrained=True).eval().to(self._device)
        if self._network.num_classes != IMAGENET_CLASSES:
            raise ModelError(f"The classifier {name!r} does not have ImageNet's 1,000 classes.")
        config = resolve_model_data_config(self._network)  # type: ignore[no-untyped-call]
        self._transform = create_transform(**config)
        self._side = round(max(config["input_size"]) / config["crop_pct"])
        self._settings = settings

    def __call__(self, data: bytes) -> tuple[ImageInfo, Vectors]:
        import torch

        image, info = pictures.decode(data, self._settings, 2 * self._side, use_profile=False)
        # Only the middle is kept in the end, and a long strip would be enlarged whole.
        left, top = (max(side - 2 * min(image.size), 0) // 2 for side in image.size)
        image = image.crop((left, top, image.width - left, image.height - top))
        with torch.inference_mode():
            logits = self._network(self._transform(image)[None].to(self._device))
        return info, logits[0].log_softmax(0).cpu().numpy()


class ClassifierService:
    """Implements `aspectkg.similarity.Classifier`. Callers take turns, a picture at a time."""

    def __init__(self, settings: Settings) -> None:
        self._model = OnDemand(settings, "classifier_model", partial(_TimmModel, settings))
        self._turn = Lock()
        self._settings = settings

    def classify_images(self, images: Sequence[bytes]) -> ImageVectors:
        return pictures.each_vector(images, self._classify)

    def _classify(self, data: bytes) -> tuple[ImageInfo, Vectors]:
        if not self._model.loaded:  # A broken picture is no reason to load a model.
            pictures.decode(data, self._settings, min_side=1)
        with self._turn:
            return self._model.get()(data)
