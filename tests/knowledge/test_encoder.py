import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnx
import pytest

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.settings import Settings
from ticket_agent.base.text.encoder import EncoderUnavailable, fetch_encoder, load_encoder


@pytest.fixture
def folder(tmp_path):
    """A model whose vector for a token is (1, its id), beside the default's tokenizer."""
    folder = tmp_path / "tiny"
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "tokenizer.json").symlink_to(fetch_encoder(Settings(home=tmp_path)) / "tokenizer.json")
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13]>
        tiny (int64[1, n] input_ids) => (float[1, n, 2] tokens) {
            axis = Constant <value = int64[1] {2}> ()
            ids = Cast <to = 1> (input_ids)
            column = Unsqueeze (ids, axis)
            ones = Div (column, column)
            tokens = Concat <axis = 2> (ones, column)
        }""")
    onnx.save(model, folder / "model.onnx")
    return folder


def load(folder):
    return load_encoder(Settings(home=folder, encoder=str(folder)))


def pooled_id(vectors):
    return pytest.approx(vectors[0, 1] / vectors[0, 0], rel=1e-4)


CLS, SEP, A, B, C = 101, 102, 1037, 1038, 1039


def test_a_texts_vector_does_not_depend_on_its_neighbours(encoder):
    together = encoder.encode(["Where is my order?", "word " * 5000, ""])
    assert np.array_equal(together[:1], encoder.encode(["Where is my order?"]))
    assert np.allclose(np.linalg.norm(together, axis=1), 1)


@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        ("notes.txt", "", (CLS + A + SEP) / 3),
        ("1_Pooling/config.json", '{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}', CLS),
        ("1_Pooling/config.json", '{"pooling_mode_cls_token": false, "pooling_mode_lasttoken": true}', SEP),
        ("README.md", "await extractor(texts, { pooling: 'cls', normalize: true });", CLS),
    ],
)
def test_pooling_is_as_the_models_files_say(folder, file, content, expected):
    (folder / file).write_text(content)
    assert pooled_id(load(folder).encode(["a"])) == expected


def test_questions_and_passages_get_their_prefixes_and_the_name_follows(folder):
    plain = load(folder).name
    (folder / "config_sentence_transformers.json").write_text('{"prompts": {"query": "b ", "document": "c "}}')
    encoder = load(folder)
    assert pooled_id(encoder.encode(["a"])) == (CLS + B + A + SEP) / 4
    assert pooled_id(encoder.encode_passages(["a"])) == (CLS + C + A + SEP) / 4
    assert encoder.name != plain


def test_a_model_replaced_in_its_folder_gets_another_name(folder):
    before, model = load(folder).name, onnx.load(folder / "model.onnx")
    model.doc_string = "trained again"
    onnx.save(model, folder / "model.onnx")
    assert load(folder).name != before


def test_a_folder_without_a_working_model_is_refused(folder):
    (folder / "model.onnx").write_text("cut short")
    with pytest.raises(InvalidInput, match="cannot be loaded"):
        load(folder)
    with pytest.raises(InvalidInput, match=r"needs tokenizer\.json"):
        load(folder / "absent")


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    """Answers (1, the text's length) for each text, last text first, unless `reply` is set."""

    class Embeddings(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.headers = str(self.headers)
            server.requests.append((self.headers["Authorization"], request["input"]))
            vectors = [
                base64.b64encode(np.array([1, len(text)], "<f4").tobytes()).decode() for text in request["input"]
            ]
            data = [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)][::-1]
            status, body = server.reply or (200, json.dumps({"data": data}))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "meant-for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: meant-for-openai")
    with HTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.requests, server.reply = [], None
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.encoder = load_encoder(Settings(home=tmp_path, encoder="embed", encoder_base_url=url))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_an_endpoint_gets_masked_strings_in_batches_and_no_strangers_key(endpoint):
    vectors = endpoint.encoder.encode(
        ["x" * n for n in range(1, 41)] + ["My card is 4242 4242 4242 4242", "", "退" * 900]
    )

    assert np.allclose(vectors[:40, 1] / vectors[:40, 0], range(1, 41))
    assert [(key, len(texts)) for key, texts in endpoint.requests] == [("Bearer none", 32), ("Bearer none", 11)]
    assert "meant-for-openai" not in endpoint.headers
    card, empty, long = endpoint.requests[1][1][-3:]
    assert "4242 4242" not in card
    assert (empty, long) == ("?", "退" * 400)


@pytest.mark.parametrize(
    "reply",
    [
        (401, '{"error": {"message": "my secret text"}}'),
        (200, "<html>"),
        (200, '{"data": [{"index": 0, "embedding": [1]}]}'),
    ],
)
def test_a_failing_endpoint_is_reported_without_the_text(endpoint, reply):
    endpoint.reply = reply
    with pytest.raises(EncoderUnavailable, match="TICKET_AGENT_ENCODER") as failure:
        endpoint.encoder.encode(["my secret text", "another"])
    assert "secret" not in str(failure.value)
