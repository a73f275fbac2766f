import time

import pytest

from tests.support.mail_accounts import TokenServer
from ticket_agent.base.mail.accounts import MailError, MailServer, OAuth, tls_context


@pytest.fixture
def tokens():
    with TokenServer() as running:
        yield running


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("imaps://help@example.org@mx.test", ("mx.test", 993, "tls", "help@example.org", "INBOX")),
        (
            "IMAP+STARTTLS://a%40b.test@mx.test/Help/New%20mail",
            ("mx.test", 143, "starttls", "a@b.test", "Help/New mail"),
        ),
        ("imap://help@[::1]:1143", ("::1", 1143, "plain", "help", "INBOX")),
    ],
)
def test_an_address_gives_host_port_security_user_and_folder(url, expected):
    server = MailServer.from_url(url, "imap", password="hunter2")
    assert (server.host, server.port, server.security, server.user, server.folder) == expected
    assert "hunter2" not in repr(server)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("imap://help:hunter2@mx.test", "not encrypted"),
        ("imap://help:hunter2@127.0.0.1.mx.test", "not encrypted"),
        ("smtps://help:hunter2@mx.test", "must look like imaps://"),
        ("imaps://help:hunter2/x@mx.test", "%2F"),
        ("imaps://help:hunter2#x@mx.test", "%23"),
        ("imaps://help:hunter2%0A@mx.test", "line break"),
        ("imaps://mx.test", "user name is missing"),
        ("imaps://help@mx.test", "needs a password"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(url, cause):
    with pytest.raises(MailError, match=cause) as refusal:
        MailServer.from_url(url, "imap")
    assert "hunter2" not in str(refusal.value)


def test_a_missing_authority_file_is_named(tmp_path):
    with pytest.raises(MailError, match=r"none\.pem is not a readable file"):
        tls_context(tmp_path / "none.pem")


def test_a_token_is_refreshed_before_it_expires_and_each_rotation_is_reported(tokens, monkeypatch):
    saved = []
    oauth = tokens.oauth(on_rotation=saved.append)
    first = oauth.access_token()
    assert oauth.access_token() == first

    later = time.time() + 3500
    monkeypatch.setattr(time, "time", lambda: later)

    assert oauth.access_token() != first
    assert saved == [tokens.requests[1]["refresh_token"], tokens.refresh_token]


def test_without_a_refresh_token_client_credentials_are_used(tokens):
    assert tokens.oauth(refresh_token="", scope="mail/.default").access_token() in tokens.valid
    assert (tokens.requests[0]["grant_type"], tokens.requests[0]["scope"]) == ("client_credentials", "mail/.default")


@pytest.mark.parametrize(("field", "advice"), [("refresh_token", "authorise"), ("client_secret", "client secret")])
def test_a_refused_grant_says_what_to_do_and_shows_no_secret(tokens, field, advice):
    with pytest.raises(MailError, match=advice) as refusal:
        tokens.oauth(**{field: "hunter2"}).access_token()
    assert "hunter2" not in str(refusal.value)


def test_secrets_are_never_posted_in_the_clear():
    with pytest.raises(MailError, match="https://"):
        OAuth("http://login.test/token", "desk", "secret")
