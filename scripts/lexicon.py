"""Makes the WordNet extract and its word vectors: `python -m scripts.lexicon /usr/share/wordnet`.

The folder is WordNet 3.0's `dict`, which Debian's wordnet-base installs.
"""

import gzip
import sys
from itertools import takewhile
from pathlib import Path

import numpy as np
from skimage import data_dir

from aspectkg.formats.wordnet import Synset, read_nouns, read_senses
from aspectkg.settings import Settings
from aspectkg.vectors import Vectors
from aspectkg_embedding.service import EmbeddingService
from aspectkg_retrieval.similarity import lexicon, vocabulary

ANIMAL, ARTIFACT, BODY, FOOD, OBJECT, PERSON, PLANT = 5, 6, 8, 13, 17, 18, 20
VISIBLE = {ANIMAL, ARTIFACT, BODY, FOOD, OBJECT, PERSON, PLANT}
DIMENSIONS = 128


def common_words(nouns: dict[str, Synset], senses: dict[str, list[str]]) -> dict[str, list[str]]:
    """Names of visible things that are common enough in captions to be one of CLIP's tokens."""
    from open_clip.tokenizer import SimpleTokenizer

    tokens = SimpleTokenizer().encoder
    words = {}
    for word, synsets in senses.items():
        meant: dict[int, str] = {}
        for rank, noun in enumerate(nouns[synset] for synset in synsets):
            # An animal or plant and the food from it have one name, whichever sense comes first.
            is_natural = noun.category in (ANIMAL, FOOD, PLANT) and noun.lemmas[0] == word
            is_kind = word in noun.lemmas and not noun.targets("instance of")
            if noun.category in VISIBLE and is_kind and (rank == 0 or is_natural):
                meant.setdefault(noun.category, noun.id)
        if meant and len(word) > 2 and word.isalpha() and f"{word}</w>" in tokens:
            words[word] = list(meant.values())
    return words


def extract(folder: Path) -> lexicon.Lexicon:
    from timm.data import ImageNetInfo

    nouns, imagenet = read_nouns(folder), ImageNetInfo().label_names()
    words = common_words(nouns, read_senses(folder))
    for synset in imagenet:
        if synset not in (meant := words.setdefault(nouns[synset].lemmas[0].lower(), [])):
            meant.append(synset)
    links = {synset: noun.links for synset, noun in nouns.items()}
    whole = lexicon.Lexicon(words=words, imagenet=imagenet, names={}, links=links)
    classes = set().union(*map(whole.lineage, imagenet))
    kept = sorted(set().union(*(whole.lineage(s) for meant in words.values() for s in meant)))
    whole.names = {synset: nouns[synset].lemmas[0] for synset in kept}
    whole.links = {
        synset: [link for link in links[synset] if synset in classes or link[0] == "hypernym"]
        for synset in kept
    }
    return whole


def save_vectors(vectors: Vectors, pictures: Vectors, model: str) -> None:
    """The words' main components, in whole steps of one size, and the pictures' mean."""
    centred = vectors - vectors.mean(axis=0)
    basis = np.linalg.svd(centred, full_matrices=False)[2][:DIMENSIONS]
    codes = centred @ basis.T
    step = np.abs(codes).max() / 127
    np.savez_compressed(
        vocabulary.SHIPPED,
        model=model,
        typical_image=pictures.mean(axis=0),
        codes=np.asfortranarray((codes / step).round().astype(np.int8)),
        basis=basis.astype(np.float16),
    )


def save_lexicon(folder: Path) -> None:
    lexicon.FILE.write_bytes(gzip.compress(extract(folder).model_dump_json().encode(), mtime=0))
    with (folder / "data.noun").open(encoding="utf-8") as lines:
        licence = [line[4:].strip() for line in takewhile(lambda line: line[0] == " ", lines)]
    lexicon.FILE.with_name("WORDNET-LICENSE.txt").write_text("\n".join(licence) + "\n")


if __name__ == "__main__":
    save_lexicon(Path(sys.argv[1]))
    default = Settings.model_fields["image_model"].default
    embedder = EmbeddingService(Settings(image_model=default))
    samples = [file for file in sorted(Path(data_dir).iterdir()) if file.suffix in (".png", ".jpg")]
    pictures = embedder.embed_images([file.read_bytes() for file in samples]).vectors
    save_vectors(embedder.embed_queries(vocabulary.prompts()), pictures, default)
