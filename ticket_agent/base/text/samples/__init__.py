"""Model-written sample sentences, one on each line, of the kinds that tickets hold in any line of business."""

from functools import lru_cache
from importlib.resources import files
from typing import Literal

from ticket_agent.base.text.encoder import Encoder, Vectors

Kind = Literal["chinese", "filler", "general", "requests", "unsolicited", "vague"]


@lru_cache(maxsize=16)
def samples(encoder: Encoder, kind: Kind) -> tuple[list[str], Vectors]:
    texts = (files(__name__) / f"{kind}.txt").read_text("utf-8").splitlines()
    return texts, encoder.encode(texts)
