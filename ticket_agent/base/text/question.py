"""Finding the question in a customer's words, once for both triage and retrieval."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ticket_agent.base.text.encoder import Encoder, Vectors, centred
from ticket_agent.base.text.language import detect_language
from ticket_agent.base.text.samples import samples
from ticket_agent.base.text.sentences import (
    is_asking,
    is_follow_up,
    sentences_of,
    sentences_of_subject,
    swapped_in,
    without_identifiers,
)

# These two limits bound the cost of a ticket of any length.
MAX_SENTENCES = 16
MAX_CHARACTERS = 600
_LEAST_SUBSTANCE = 0.45
_CLOSE_SECOND = 0.15
_ASKING_BONUS = 0.2
_UNKNOWN_SUBSTANCE = 0.5

# The settings of the regression in `substance_of`.
_SHARPNESS = 2
_SMOOTHING = 0.2


@dataclass(frozen=True)
class RawQuestion:
    """`text` is every message not yet answered. `earlier` is what the customer asked before that, if anything."""

    text: str
    subject: str = ""
    earlier: str = ""


@dataclass(frozen=True)
class QuestionSentence:
    text: str
    vector: Vectors
    # From about 0 for filler to about 1 for a stated need.
    substance: float
    in_subject: bool


@dataclass(frozen=True)
class Question:
    # What is being asked, without greeting or signature, and with its context if it is a follow-up.
    text: str
    vector: Vectors
    # ISO 639-1, or empty when the words do not tell.
    language: str
    # All sentences, if there are several. Those taken for filler are included, since triage may still recognise them.
    sentences: Sequence[QuestionSentence] = ()
    # What a follow-up swaps into the earlier question, in lower case: "canada" of "and for Canada?".
    follow_up: str = ""


def read_questions(encoder: Encoder, asked: Sequence[RawQuestion]) -> list[Question]:
    """Calls the encoder twice for the whole batch: once for all sentences, and once for the joined questions."""
    bodies = [sentences_of(one.text) for one in asked]
    swaps = [swapped_in(" ".join(body)) if one.earlier else "" for body, one in zip(bodies, asked, strict=True)]
    candidates = [_candidates(body, one) for body, one in zip(bodies, asked, strict=True)]
    languages = [_language(found, one) for found, one in zip(candidates, asked, strict=True)]
    vectors: dict[str, Vectors] = {}
    _embed(encoder, (text for found in candidates for text in found), vectors)
    weighed = [_weigh(encoder, found, vectors, language) for found, language in zip(candidates, languages, strict=True)]
    texts = [_essence(sentences) for sentences in weighed]
    _embed(encoder, texts, vectors)
    return [
        Question(text, vectors[text], language, sentences if len(sentences) > 1 else (), swap)
        for text, language, sentences, swap in zip(texts, languages, weighed, swaps, strict=True)
    ]


def _candidates(body: list[str], asked: RawQuestion) -> dict[str, bool]:
    """Returns at least one sentence. Each maps to whether it occurs only in the subject."""
    if asked.earlier and body and is_follow_up(own := " ".join(body)):
        earlier = sentences_of(asked.earlier)
        context = " ".join([sentence for sentence in earlier if is_asking(sentence)] or earlier)
        # Join both as one sentence, so that neither half is dropped or taken for a second question.
        return {f"{context[: MAX_CHARACTERS // 2]} {own}".strip(): False}
    found = list(dict.fromkeys([*sentences_of_subject(asked.subject), *body]))
    if len(found) > MAX_SENTENCES:
        # Keep the questions first, then the sentences that are nearest to either end.
        order = sorted(range(len(found)), key=lambda at: (not is_asking(found[at]), min(at, 2 * (len(found) - at))))
        found = [found[at] for at in sorted(order[:MAX_SENTENCES])]
    found = found or [asked.text.strip()[:MAX_CHARACTERS] or asked.subject[:MAX_CHARACTERS]]
    return {sentence: sentence not in body for sentence in found}


def _language(sentences: Iterable[str], asked: RawQuestion) -> str:
    detected = (detect_language(text) for text in (" ".join(sentences), asked.text, asked.earlier))
    return next(filter(None, detected), "")


def _embed(encoder: Encoder, texts: Iterable[str], vectors: dict[str, Vectors]) -> None:
    if new := [text for text in dict.fromkeys(texts) if text not in vectors]:
        vectors.update(zip(new, encoder.encode([without_identifiers(text) for text in new]), strict=True))


def _weigh(
    encoder: Encoder, texts: dict[str, bool], vectors: dict[str, Vectors], language: str
) -> list[QuestionSentence]:
    substance = [_UNKNOWN_SUBSTANCE] * len(texts)
    if len(texts) > 1 and language in ("en", ""):
        substance = substance_of(encoder, np.stack([vectors[text] for text in texts])).tolist()
    return [
        QuestionSentence(text, vectors[text], value + _ASKING_BONUS * is_asking(text), texts[text])
        for text, value in zip(texts, substance, strict=True)
    ]


def _essence(sentences: list[QuestionSentence]) -> str:
    """Joins the sentences that carry the question, in their order. The best sentence is always among them."""
    ranked = sorted(sentences, key=lambda sentence: -sentence.substance)
    chosen, room = {ranked[0].text}, MAX_CHARACTERS - len(ranked[0].text)
    # Where every sentence looks like filler, the question is about something that the samples do not cover.
    least = min(_LEAST_SUBSTANCE, ranked[0].substance - _CLOSE_SECOND)
    for sentence in ranked[1:]:
        if sentence.substance >= least and len(sentence.text) < room:
            chosen.add(sentence.text)
            room -= len(sentence.text) + 1
    return " ".join(sentence.text for sentence in sentences if sentence.text in chosen)


def substance_of(encoder: Encoder, vectors: Vectors) -> Vectors:
    """Scores each English sentence: about 0 for small talk or a disclaimer, and about 1 for a stated need."""
    centre, known, weights = _fitted(encoder)
    substance: Vectors = 0.5 + _kernel(centred(vectors, centre), known) @ weights
    return substance


@lru_cache(maxsize=4)
def _fitted(encoder: Encoder) -> tuple[Vectors, Vectors, Vectors]:
    """Fits a kernel ridge regression to the samples. Returns their centre, their centred vectors and the weights."""
    filler = samples(encoder, "filler")[1]
    requests = np.concatenate([samples(encoder, "requests")[1], samples(encoder, "general")[1]])
    both = np.concatenate([filler, requests])
    centre = both.mean(axis=0)
    known = centred(both, centre)
    targets = np.repeat([-0.5, 0.5], [len(filler), len(requests)])
    weights = np.linalg.solve(_kernel(known, known) + _SMOOTHING * np.eye(len(known)), targets)
    return centre, known, weights.astype(np.float32)


def _kernel(vectors: Vectors, known: Vectors) -> Vectors:
    likeness: Vectors = np.exp(_SHARPNESS * (vectors @ known.T - 1))
    return likeness
