"""Encoders turn text into vectors. The settings choose between a local ONNX model and an embeddings endpoint."""

from pathlib import Path

from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder.base import Encoder, EncoderUnavailable, Vectors, centred
from ticket_agent.base.text.encoder.local import LocalEncoder, download_model

__all__ = ["Encoder", "EncoderUnavailable", "Vectors", "centred", "fetch_encoder", "load_encoder"]


def load_encoder(settings: Settings) -> Encoder:
    if folder := fetch_encoder(settings):
        # Only a folder's last name goes into the encoder's name, so that hosts may keep one model in different places.
        return LocalEncoder(folder, folder.name if _is_folder(settings.encoder) else settings.encoder)
    from ticket_agent.base.text.encoder.endpoint import EndpointEncoder  # The OpenAI SDK is slow to import.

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
