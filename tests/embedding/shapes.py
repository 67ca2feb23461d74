"""A COCO data set of coloured squares, and tiny random detection models."""

import json
import random

from PIL import Image, ImageDraw

from aspectkg.jobs import FineTuning

COLOURS = {3: "red", 7: "blue"}
BRIEF = FineTuning(backbone="resnet18", pretrained=False, image_size=64, steps=1)


def write_shapes(folder, pictures="images", count=10, polygons=True):
    chance = random.Random(0)
    (folder / pictures).mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for number in range(count):
        category = list(COLOURS)[number % 2]
        x, y = 4 + number, chance.randrange(4, 24)
        image = Image.new("RGB", (64, 64), "white")
        ImageDraw.Draw(image).rectangle((x, y, x + 31, y + 31), COLOURS[category])
        image.save(folder / pictures / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.png", "width": 64, "height": 64})
        outline = [[x, y, x + 32, y, x + 32, y + 32, x, y + 32]]
        annotations.append(
            {"image_id": number, "category_id": category, "bbox": [x, y, 32, 32]}
            | ({"segmentation": outline} if polygons else {})
        )
    categories = [{"id": number, "name": name} for number, name in COLOURS.items()]
    data = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances.json").write_text(json.dumps(data))
    return folder / "instances.json"


def make_detector(folder, kind="DetrForObjectDetection"):
    import torch
    import transformers as t

    backbone = t.ResNetConfig(
        embedding_size=8,
        hidden_sizes=[32] * 4,
        depths=[1] * 4,
        out_features=[f"stage{number}" for number in (1, 2, 3, 4)],
    )
    layers = {"encoder_layers": 1, "decoder_layers": 2}
    detr = layers | {"d_model": 128, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "num_queries": 5}
    common = {"backbone_config": backbone, "id2label": {0: "cup", 1: "saucer"}}
    size = {"shortest_edge": 64, "longest_edge": 700}
    if kind.startswith("Detr"):
        config, processor = t.DetrConfig(**common, **detr), t.DetrImageProcessor(size=size)
    elif kind.startswith("MaskFormer"):
        config = t.MaskFormerConfig(**common, decoder_config=t.DetrConfig(**detr))
        processor = t.MaskFormerImageProcessor(size=size)
    else:
        config = t.Mask2FormerConfig(**common, **layers, num_queries=5, dim_feedforward=16)
        processor = t.Mask2FormerImageProcessor(size=size)
    torch.manual_seed(0)
    getattr(t, kind)(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
