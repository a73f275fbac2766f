import pytest

from tests.support.chat_model import Reply
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder import EncoderUnavailable
from ticket_agent.base.text.encoder.endpoint import EndpointEncoder


@pytest.mark.parametrize(
    ("reply", "seconds", "cause"),
    [
        (Reply(endless=b" " * 2**20, gzip=True), 20, "did not answer with embeddings"),
        (Reply(endless=b" ", word_delay=0.01), 0.1, "in time"),
        (Reply(body="[" * 100_000), 20, "did not answer with embeddings"),
    ],
    ids=["endless", "trickling", "nested"],
)
def test_an_embeddings_endpoint_cannot_answer_without_limit(model, tmp_path, monkeypatch, reply, seconds, cause):
    monkeypatch.setattr(EndpointEncoder, "SECONDS", seconds)
    model.default = reply
    with pytest.raises(EncoderUnavailable, match=cause):
        EndpointEncoder(Settings(home=tmp_path, encoder_base_url=model.url)).encode(["Hello"])
