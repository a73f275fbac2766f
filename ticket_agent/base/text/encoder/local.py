"""An ONNX encoder that runs in this process, and the download of its files from Hugging Face."""

import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ticket_agent.base.errors import InvalidInput, Refusal
from ticket_agent.base.settings import PREFIX
from ticket_agent.base.text.encoder.base import MAX_BYTES, Encoder, EncoderUnavailable, Vectors, unit_length

MAX_TOKENS = 128
# The first of these files that a model has is used.
MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"
CARD = "README.md"


class LocalEncoder(Encoder):
    def __init__(self, folder: Path, label: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        model = _model_in(folder)
        if model is None:
            raise InvalidInput(f"{PREFIX}ENCODER: {label} needs {TOKENIZER} and one of {', '.join(MODEL_FILES)}.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            prompts = _settings_in(folder / PROMPTS).get("prompts") or {}
            self._pooling = _pooling_of(folder)
        except Exception as error:  # The errors of these libraries share no narrower base class.
            raise InvalidInput(f"{PREFIX}ENCODER: the model in {folder} cannot be loaded: {error}") from None
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._inputs = [given.name for given in self._session.get_inputs()]
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._token_output = outputs[0]
        super().__init__(f"{label}@{_checksum(model, f'{self._pooling} {sorted(prompts.items())}')}", prompts)

    def _embed(self, texts: list[str]) -> Vectors:
        # Run each text alone. A quantized model scales by the whole batch, so other texts would change its vector.
        return np.stack([self._embed_one(text) for text in texts])

    def _embed_one(self, text: str) -> Vectors:
        tokens = self._run(text, self._output)
        pooled: Vectors = tokens.mean(axis=0) if self._pooling is None else tokens[self._pooling]
        return pooled

    def encode_tokens(self, text: str) -> Vectors | None:
        # Only mean pooling trains every token to carry meaning. The first and last tokens are the model's markers.
        tokens = self._run(self._question_prefix + text, self._token_output)[1:-1] if self._pooling is None else ()
        return unit_length(np.asarray(tokens)) if len(tokens) else None

    def _run(self, text: str, output: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text[:MAX_BYTES]).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors: Vectors = self._session.run([output], {name: feed[name] for name in self._inputs})[0][0]
        return np.atleast_2d(vectors)


def download_model(repository: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The library reads this when it is imported.
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, TOKENIZER)
        if isinstance(cached, str) and _model_in(Path(cached).parent):
            return Path(cached).parent
        offered = list_repo_files(repository)
        model = next((file for file in MODEL_FILES if file in offered), None)
        if model is None or TOKENIZER not in offered:
            raise InvalidInput(
                f"{PREFIX}ENCODER: {repository} has no ONNX model with a {TOKENIZER}. "
                "Name a repository that has, or export the model to a folder."
            )
        for file in (POOLING, PROMPTS, CARD, f"{model}_data", model):
            if file in offered:
                hf_hub_download(repository, file)
        # The tokenizer comes last, so that a download that was cut short is not taken for a whole one.
        return Path(hf_hub_download(repository, TOKENIZER)).parent
    except Refusal:
        raise
    except Exception as error:  # The hub raises its own errors, and those of its HTTP library.
        raise EncoderUnavailable(
            f"The encoder {repository} could not be downloaded from Hugging Face ({type(error).__name__}). "
            f"Check the name and the network, or set {PREFIX}ENCODER to a folder that holds the model."
        ) from None


def _model_in(folder: Path) -> Path | None:
    models = (folder / file for file in MODEL_FILES if (folder / file).is_file())
    return next(models, None) if (folder / TOKENIZER).is_file() else None


def _settings_in(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


def _pooling_of(folder: Path) -> int | None:
    """The index of the token whose vector stands for the text, or None for the mean of all tokens."""
    if config := _settings_in(folder / POOLING):
        modes = " ".join(f"{name} {value}" for name, value in config.items() if value)
    else:
        # Conversions for Transformers.js drop that file, and name the pooling in their card's example.
        card = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""
        modes = " ".join(re.findall(r"""pooling: ['"](\w+)""", card)[:1])
    return 0 if "cls" in modes else -1 if "last" in modes else None


def _checksum(model: Path, usage: str) -> str:
    checksum = zlib.crc32(usage.encode())
    for part in sorted(model.parent.glob(f"{model.name}*")):  # A large model keeps its weights in model.onnx_data.
        with part.open("rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
