"""Sentence vectors."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from ticket_agent.settings import Settings

Vectors = NDArray[np.float32]


class Encoder(Protocol):
    name: str

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One unit-length row a text. A text's vector does not depend on the others in the call."""


class LocalEncoder:
    def __init__(self, name: str) -> None:
        self.name = name
        tokenizer = Tokenizer.from_file(_fetch(name, "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=128)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(_fetch(name, "onnx/model_quantized.onnx"), options)

    def encode(self, texts: Sequence[str]) -> Vectors:
        vectors = np.stack([self._encode_one(text) for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _encode_one(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return self._session.run(None, feed)[0][0].mean(axis=0)


def load_encoder(settings: Settings) -> Encoder:
    return LocalEncoder(settings.encoder)


def _fetch(repository: str, file: str) -> str:
    cached = try_to_load_from_cache(repository, file)
    return cached if isinstance(cached, str) else hf_hub_download(repository, file)
