"""BERT as a sentence encoder. A batch's texts lie end to end, so nothing is spent on padding."""

import hashlib
from collections.abc import Sequence
from itertools import chain

import torch
from safetensors.torch import load_file
from torch import Tensor

from aspectkg_embedding.bert_files import BertFiles
from aspectkg_embedding.hardware import Hardware
from aspectkg_embedding.int8 import bert as int8_bert
from aspectkg_embedding.towers import SentenceTower, pack, split_evenly, token_ids
from aspectkg_embedding.transformer import Weights, attention, float_block, norm, same_text, under

# Rounding harms some checkpoints more than others, so int8 is for those that were measured.
_FAITHFUL_IN_INT8 = {
    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db": "all-MiniLM-L6-v2",
}
# Short texts share one masked attention up to this many tokens, which is cheaper than a call each.
_SHARED_ATTENTION = 64


class BertTower(SentenceTower[list[int]]):
    def __init__(self, files: BertFiles, hardware: Hardware) -> None:
        weights = {name.removeprefix("bert."): w for name, w in load_file(files.weights).items()}
        self.tokenizer = files.tokenizer
        self.word_table = weights["embeddings.word_embeddings.weight"]  # Mapped, and read by row.
        self.dimensions = self.word_table.shape[1]
        self._files = files
        self._positions = (
            weights["embeddings.position_embeddings.weight"].float()
            + weights["embeddings.token_type_embeddings.weight"][0]
        ).to(hardware.device)
        framed = self.tokenizer.encode("a")
        start, end = framed.sequence_ids.index(0), framed.sequence_ids.count(0)
        self._before, self._after = framed.ids[:start], framed.ids[start + end :]

        in_int8 = hardware.int8 and _sha256(files) in _FAITHFUL_IN_INT8
        norms = ["embeddings.LayerNorm"]
        self._blocks = []
        for index in range(files.layers):
            layer = f"encoder.layer.{index}."
            norms += [f"{layer}attention.output.LayerNorm", f"{layer}output.LayerNorm"]
            block = _block(weights, layer, norms[-3], norms[-2])
            self._blocks.append(
                int8_bert.block(block, files.eps)
                if in_int8
                else float_block(block, False, hardware, files.eps)
            )
        self._norms = [norm(weights, name, hardware, files.eps) for name in norms]

    def chunk(self, text: str) -> list[list[int]]:
        room = self._files.max_length - len(self._before) - len(self._after)
        pieces = split_evenly(token_ids(self.tokenizer, text), room)
        return [self._before + piece + self._after for piece in pieces]

    def __call__(self, chunks: Sequence[list[int]]) -> Tensor:
        lengths = [len(chunk) for chunk in chunks]
        x = self.word_table[torch.tensor(list(chain(*chunks)))].to(self._positions)
        x += torch.cat([self._positions[:length] for length in lengths])
        groups = [lengths[run] for run in pack(lengths, _SHARED_ATTENTION, len(lengths))]
        sizes = [sum(group) for group in groups]
        masks = [same_text(group, x.device) if len(group) > 1 else None for group in groups]
        norms, heads = iter(self._norms), self._files.heads
        for block in self._blocks:  # `x` is the state before its norm, as a block expects it.
            parts = zip(block.qkv(x)[None].split_with_sizes(sizes, 1), masks, strict=True)
            mixed = torch.cat([attention(qkv, heads, mask) for qkv, mask in parts], 1)[0]
            x = block.attention_out(next(norms)(x), mixed)
            x = block.contract(next(norms)(x), block.expand(x))
        texts = next(norms)(x).split_with_sizes(lengths)
        return torch.stack([text[0] if self._files.first_token else text.mean(0) for text in texts])


def _block(weights: Weights, layer: str, first_norm: str, second_norm: str) -> Weights:
    """One layer and the norm before it, under the names that CLIP gives them."""
    own = under(weights, layer)
    block: dict[str, Tensor] = {}
    for part in ("weight", "bias"):
        qkv = [own[f"attention.self.{role}.{part}"] for role in ("query", "key", "value")]
        block |= {
            f"ln_1.{part}": weights[f"{first_norm}.{part}"],
            f"attn.in_proj_{part}": torch.cat(qkv),
            f"attn.out_proj.{part}": own[f"attention.output.dense.{part}"],
            f"ln_2.{part}": weights[f"{second_norm}.{part}"],
            f"mlp.c_fc.{part}": own[f"intermediate.dense.{part}"],
            f"mlp.c_proj.{part}": own[f"output.dense.{part}"],
        }
    return block


def _sha256(files: BertFiles) -> str:
    with files.weights.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
