"""Encoders turn text into vectors. The settings choose between a local ONNX model and an embeddings endpoint."""

import json
import os
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ticket_agent.base.errors import InvalidInput, Refusal
from ticket_agent.base.settings import PREFIX, Settings
from ticket_agent.base.text.masking import mask

Vectors = NDArray[np.float32]

# Texts are cut to this length. It is more than a local model reads, and fits an endpoint with a context of 512 tokens.
MAX_BYTES = 1200
MAX_TOKENS = 128
# The first of these files that a model has is used.
MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"
CARD = "README.md"


class EncoderUnavailable(Refusal):
    """The model could not be downloaded, or the endpoint gave no vectors. Trying later may work."""


class Encoder(ABC):
    def __init__(self, name: str, prompts: dict[str, str]) -> None:
        # The name changes whenever the vectors would, so that stored vectors are never compared with another model's.
        self.name = name
        # The E5 models need prefixes, but name them only in the prose of their model cards.
        if not any(prompts.values()) and re.search(r"\be5-(small|base|large)(?!-instruct)", name, re.IGNORECASE):
            prompts = {"query": "query: ", "passage": "passage: "}
        self._question_prefix = prompts.get("query", "")
        self._passage_prefix = prompts.get("document") or prompts.get("passage", "")

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Returns one unit-length row for each text. A text's vector does not depend on the others in the call."""
        return self._unit_vectors(self._question_prefix, texts)

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        """Like `encode`, for texts that answer questions. Some models expect another prefix before them."""
        return self._unit_vectors(self._passage_prefix, texts)

    def encode_tokens(self, text: str) -> Vectors | None:
        """Returns one unit-length row for each token in its context, or None if this encoder cannot give them."""
        return None

    def _unit_vectors(self, prefix: str, texts: Sequence[str]) -> Vectors:
        return unit_length(self._embed([prefix + text for text in texts])) if texts else np.zeros((0, 0), np.float32)

    @abstractmethod
    def _embed(self, texts: list[str]) -> Vectors: ...


def unit_length(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9), np.float32)


def centred(vectors: Vectors, centre: Vectors) -> Vectors:
    """Subtracts what all texts share. Some encoders find all texts alike, and this puts encoders on one scale."""
    return unit_length(vectors - centre)


def load_encoder(settings: Settings) -> Encoder:
    if folder := fetch_encoder(settings):
        # Only a folder's last name goes into the encoder's name, so that hosts may keep one model in different places.
        return LocalEncoder(folder, folder.name if _is_folder(settings.encoder) else settings.encoder)
    return EndpointEncoder(settings)


def fetch_encoder(settings: Settings) -> Path | None:
    """Returns the model's folder, after downloading it if need be. An endpoint has no files, and gives None."""
    if settings.encoder_base_url:
        return None
    if _is_folder(settings.encoder):
        return Path(settings.encoder).expanduser().resolve()
    return download_model(settings.encoder)


def _is_folder(encoder: str) -> bool:
    return encoder.startswith(("/", ".", "~")) or Path(encoder).is_dir()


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
        each = (self._run(text, self._output) for text in texts)
        return np.stack([tokens.mean(axis=0) if self._pooling is None else tokens[self._pooling] for tokens in each])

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


class EndpointEncoder(Encoder):
    # This is the most that Text Embeddings Inference takes by default. OpenAI takes 2,048.
    BATCH = 32
    # A batch of the longest vectors in use, written out as decimals, takes about 3 MB.
    LARGEST_RESPONSE = 16 * 1024 * 1024
    SECONDS = 20

    def __init__(self, settings: Settings) -> None:
        import openai  # Imported here, because the SDK is slow to import and a local model does not need it.

        from ticket_agent.base.openai_client import limit_body, without_inherited_headers

        key, limit = settings.encoder_api_key, partial(limit_body, largest=self.LARGEST_RESPONSE, seconds=self.SECONDS)
        # With None for a key, the client would send the environment's OPENAI_API_KEY to this address.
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
        return np.concatenate([self._request(list(batch)) for batch in batched(sent, self.BATCH, strict=False)])

    def _request(self, texts: list[str]) -> Vectors:
        import openai

        try:
            answer = self._client.embeddings.create(model=self._model, input=texts)
            vectors = np.array([item.embedding for item in sorted(answer.data, key=lambda item: item.index)], "f4")
        except openai.APIStatusError as error:  # Its message may quote a customer's text.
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
