import numpy as np
import pytest

from ticket_agent.base.text.question import RawQuestion, read_questions
from ticket_agent.knowledge.search.index import ChromaIndex
from ticket_agent.knowledge.search.retrieval import Query, search


@pytest.fixture
def index(settings):
    return ChromaIndex(settings)


@pytest.fixture(scope="session")
def ask():
    def ask(snapshot, text, index=None, *, earlier="", **options):
        [question] = read_questions(snapshot.encoder, [RawQuestion(text, earlier=earlier)])
        return search(snapshot, [Query(question, **options)], index)[0]

    return ask


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        path = tmp_path / "files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding))
        return path

    return write


class RecordingEncoder:
    """A real encoder under any name. It records the passages it gets, and `squeeze` raises all its similarities."""

    def __init__(self, inner, name=None, squeeze=0):
        self.inner, self.name, self.squeeze, self.passages = inner, name or inner.name, squeeze, []

    def encode(self, texts):
        vectors = self.inner.encode(texts)
        if not self.squeeze:
            return vectors
        shared = np.full((len(texts), 1), self.squeeze**0.5, np.float32)
        return np.hstack([vectors * np.float32((1 - self.squeeze) ** 0.5), shared])

    def encode_passages(self, texts):
        self.passages += texts
        return self.encode(texts)

    def encode_tokens(self, text):
        return None


@pytest.fixture
def watched(encoder):
    return lambda **options: RecordingEncoder(encoder, **options)
