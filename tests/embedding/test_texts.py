"""Callers that share a pass through a text tower."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from aspectkg.errors import ModelError
from aspectkg_embedding.texts import TextEncoder


class Measuring:
    """A text's vector has its length as its slope. One text overflows."""

    dimensions, batch_tokens = 2, 100

    def chunk(self, text):
        return [text]

    def __call__(self, chunks):
        time.sleep(0.005)  # Other callers gather meanwhile.
        return torch.tensor([[1.0, torch.inf if text == "bad" else len(text)] for text in chunks])


def test_a_text_that_fails_costs_the_others_in_its_pass_nothing():
    texts, encode = ["a", "bad", "four", "eleven more"] * 25, TextEncoder(Measuring())
    with ThreadPoolExecutor(2 * torch.get_num_threads() + 16) as callers:
        calls = [callers.submit(encode, [text]) for text in texts]
    for text, call in zip(texts, calls, strict=True):
        if text == "bad":
            assert isinstance(call.exception(), ModelError)
        else:
            ((run, rise),) = call.result()
            assert rise / run == pytest.approx(len(text))
