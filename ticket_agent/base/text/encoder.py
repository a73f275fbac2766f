"""Sentence vectors, from an ONNX model in this process or from an OpenAI-compatible endpoint."""

import json
import os
import re
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ticket_agent.base.errors import InvalidInput, Refusal
from ticket_agent.base.openai_client import without_inherited_headers
from ticket_agent.base.settings import PREFIX, Settings
from ticket_agent.base.text.masking import mask

Vectors = NDArray[np.float32]

MAX_TOKENS = 128
# More than any model reads of MAX_TOKENS, and few enough for an endpoint with a context of 512 tokens.
MAX_BYTES = 1200
# In order of preference.
MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER, POOLING, PROMPTS, CARD = (
    "tokenizer.json",
    "1_Pooling/config.json",
    "config_sentence_transformers.json",
    "README.md",
)


class EncoderUnavailable(Refusal):
    """The model could not be downloaded, or the endpoint gave no vectors. Trying later may work."""


class Encoder(Protocol):
    # Changes whenever the vectors would, so that stored vectors are never compared with another model's.
    name: str

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One unit-length row a text. A text's vector does not depend on the others in the call."""

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        """The same for texts that answer questions, which some models want marked as such."""

    def encode_tokens(self, text: str) -> Vectors | None:
        """One unit-length row for each token in its context, or None if this encoder cannot give them."""

    def __hash__(self) -> int:
        """What is measured on an encoder is cached by it."""


class _Prefixing:
    def __init__(self, name: str, prompts: dict[str, str]) -> None:
        self.name = name
        # The E5 family gives its prefixes only in the prose of its cards.
        if not any(prompts.values()) and re.search(r"\be5-(small|base|large)(?!-instruct)", name, re.IGNORECASE):
            prompts = {"query": "query: ", "passage": "passage: "}
        self._question_prefix = prompts.get("query", "")
        self._passage_prefix = prompts.get("document") or prompts.get("passage", "")

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self._unit_vectors(self._question_prefix, texts)

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        return self._unit_vectors(self._passage_prefix, texts)

    def encode_tokens(self, text: str) -> Vectors | None:
        return None

    def _unit_vectors(self, prefix: str, texts: Sequence[str]) -> Vectors:
        if not texts:
            return np.zeros((0, 0), np.float32)
        return _unit(self._embed([prefix + text for text in texts]))

    def _embed(self, texts: list[str]) -> Vectors:
        raise NotImplementedError


class LocalEncoder(_Prefixing):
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
        except Exception as error:  # neither library's errors share a narrower base
            raise InvalidInput(f"{PREFIX}ENCODER: the model in {folder} cannot be loaded: {error}") from None
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._inputs = [given.name for given in self._session.get_inputs()]
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._token_output = outputs[0]
        super().__init__(f"{label}@{_checksum(model, f'{self._pooling} {sorted(prompts.items())}')}", prompts)

    def _embed(self, texts: list[str]) -> Vectors:
        # One text a run: a quantized model scales by the whole batch, so neighbours would change a text's vector.
        return np.stack([self._embed_one(text) for text in texts])

    def _embed_one(self, text: str) -> Vectors:
        tokens = self._run(text, self._output)
        pooled: Vectors = tokens.mean(axis=0) if self._pooling is None else tokens[self._pooling]
        return pooled

    def encode_tokens(self, text: str) -> Vectors | None:
        # Only under mean pooling has every token been trained to carry meaning. The ends are the model's markers.
        tokens = self._run(self._question_prefix + text, self._token_output)[1:-1] if self._pooling is None else ()
        return _unit(np.asarray(tokens)) if len(tokens) else None

    def _run(self, text: str, output: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text[:MAX_BYTES]).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors: Vectors = self._session.run([output], {name: feed[name] for name in self._inputs})[0][0]
        return np.atleast_2d(vectors)


class EndpointEncoder(_Prefixing):
    # The most that Text Embeddings Inference takes by default; OpenAI takes 2,048.
    BATCH = 32
    # A batch of the longest vectors in use, written out as decimals, takes about 3 MB.
    LARGEST_RESPONSE = 16 * 1024 * 1024
    SECONDS = 20

    def __init__(self, settings: Settings) -> None:
        import openai

        from ticket_agent.base.openai_client import limit_body

        key, limit = settings.encoder_api_key, partial(limit_body, largest=self.LARGEST_RESPONSE, seconds=self.SECONDS)
        # Never None, or the client would send the OPENAI_API_KEY of the environment to this address.
        api_key = key.get_secret_value() if key else "none"
        self._client = openai.OpenAI(
            base_url=settings.encoder_base_url,
            api_key=api_key,
            timeout=self.SECONDS,
            max_retries=2,
            default_headers=without_inherited_headers(api_key),
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [limit]}),
        )
        self._model = settings.encoder
        super().__init__(f"{self._model}@{zlib.crc32(str(self._client.base_url).encode()):08x}", {})

    def _embed(self, texts: list[str]) -> Vectors:
        # OpenAI refuses an empty string.
        sent = [mask(text).encode()[:MAX_BYTES].decode(errors="ignore").strip() or "?" for text in texts]
        return np.concatenate([self._ask(sent[at : at + self.BATCH]) for at in range(0, len(sent), self.BATCH)])

    def _ask(self, texts: list[str]) -> Vectors:
        import openai

        try:
            answer = self._client.embeddings.create(model=self._model, input=texts)
            vectors = np.array([item.embedding for item in sorted(answer.data, key=lambda item: item.index)], "f4")
        except openai.APIStatusError as error:  # its message may quote the text
            problem = f"answered with status {error.status_code}"
        except openai.APIConnectionError:
            problem = "could not be reached in time"
        except openai.OpenAIError, RecursionError, AttributeError, TypeError, ValueError:
            problem = "did not answer with embeddings"
        else:
            if vectors.ndim == 2 and len(vectors) == len(texts) and np.isfinite(vectors).all():
                return vectors
            problem = "did not give one vector for each text"
        raise EncoderUnavailable(
            f"The embeddings endpoint {problem}. Check {PREFIX}ENCODER, its _BASE_URL and its _API_KEY."
        )


def load_encoder(settings: Settings) -> Encoder:
    folder = fetch_encoder(settings)
    if folder is None:
        return EndpointEncoder(settings)
    # A folder goes by its last name, so that hosts may keep one model in different places.
    return LocalEncoder(folder, folder.name if _is_folder(settings.encoder) else settings.encoder)


def fetch_encoder(settings: Settings) -> Path | None:
    """The model's folder, downloaded with a progress bar if need be. None for an endpoint, which has no files."""
    if settings.encoder_base_url:
        return None
    if _is_folder(settings.encoder):
        return Path(settings.encoder).expanduser().resolve()
    return _download(settings.encoder)


def _download(repository: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read as the library loads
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
        # Last, so that a download that was cut short is not taken for a whole one.
        return Path(hf_hub_download(repository, TOKENIZER)).parent
    except Refusal:
        raise
    except Exception as error:  # the hub's own errors, and those of its HTTP library
        raise EncoderUnavailable(
            f"The encoder {repository} could not be downloaded from Hugging Face ({type(error).__name__}). "
            f"Check the name and the network, or set {PREFIX}ENCODER to a folder that holds the model."
        ) from None


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9), np.float32)


def _is_folder(encoder: str) -> bool:
    return encoder.startswith(("/", ".", "~")) or Path(encoder).is_dir()


def _model_in(folder: Path) -> Path | None:
    models = (folder / file for file in MODEL_FILES if (folder / file).is_file())
    return next(models, None) if (folder / TOKENIZER).is_file() else None


def _settings_in(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


def _pooling_of(folder: Path) -> int | None:
    """The place of the token that stands for the text, or None for the mean of all."""
    if config := _settings_in(folder / POOLING):
        modes = " ".join(f"{name} {value}" for name, value in config.items() if value)
    else:
        # Conversions for Transformers.js drop that file, and name the pooling in their card's example.
        card = (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""
        modes = " ".join(re.findall(r"""pooling: ['"](\w+)""", card)[:1])
    return 0 if "cls" in modes else -1 if "last" in modes else None


def _checksum(model: Path, usage: str) -> str:
    checksum = zlib.crc32(usage.encode())
    for part in sorted(model.parent.glob(f"{model.name}*")):  # a large model keeps its weights in model.onnx_data
        with part.open("rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
