"""An encoder behind an OpenAI-compatible embeddings endpoint."""

import zlib
from functools import partial
from itertools import batched

import numpy as np
import openai

from ticket_agent.base.openai_client import limit_body, without_inherited_headers
from ticket_agent.base.settings import PREFIX, Settings
from ticket_agent.base.text.encoder.base import MAX_BYTES, Encoder, EncoderUnavailable, Vectors
from ticket_agent.base.text.masking import mask


class EndpointEncoder(Encoder):
    # This is the most that Text Embeddings Inference takes by default. OpenAI takes 2,048.
    BATCH = 32
    # A batch of the longest vectors in use, written out as decimals, takes about 3 MB.
    LARGEST_RESPONSE = 16 * 1024 * 1024
    SECONDS = 20

    def __init__(self, settings: Settings) -> None:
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
