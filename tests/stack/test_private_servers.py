import httpx
import psycopg
import pytest
import redis
from sqlalchemy import text


def test_postgres_is_durable_and_knows_unicode(database):
    with database.transaction() as session:
        for name in ("fsync", "synchronous_commit", "full_page_writes"):
            assert session.scalar(text(f"SHOW {name}")) == "on"
        assert session.scalar(text("SELECT lower('ÉΩ退款')")) == "éω退款"


def test_postgres_and_valkey_let_nobody_in_without_the_password(servers):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(servers.database_url, password="wrong")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url("redis://" + servers.redis_url.partition("@")[2]).ping()


def test_killed_servers_come_back_at_the_same_addresses_with_what_was_committed(servers, settings, database):
    with database.transaction() as session:
        session.execute(text("CREATE TABLE kept AS SELECT 7 AS number"))
    for name in ("postgres", "valkey", "chroma"):
        servers.restart(name)
    with database.transaction() as session:
        assert session.scalar(text("SELECT number FROM kept")) == 7
    assert redis.Redis.from_url(settings.redis_url).ping()
    assert httpx.get(f"{settings.chroma_url}/api/v2/heartbeat").status_code == 200
