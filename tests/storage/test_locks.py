"""Locks stay with a holder that is slow, and leave one that is frozen."""

import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import psycopg
import pytest
from sqlalchemy import text

from tests.support.waiting import wait_for
from ticket_agent.storage import database as database_module
from ticket_agent.workflow.graph import checkpoints

SILENCE = 1
HOLDER = f"""
import sys
from ticket_agent.base.settings import Settings
from ticket_agent.storage import database

database.LOCK_SILENCE_SECONDS = {SILENCE}
with database.Database(Settings(home=".", database_url=input())).exclusively("job"):
    print("held", flush=True)
    sys.stdin.read()
"""


@contextmanager
def held_elsewhere(settings):
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdin.write(f"{settings.database_url}\n".encode())
        holder.stdin.flush()
        assert holder.stdout.readline() == b"held\n"
        process = psutil.Process(holder.pid)
        try:
            yield process
        finally:
            process.resume()
    assert holder.returncode == 0


def is_free(database):
    with database.exclusively("job", wait=False) as held:
        return held


def test_a_slow_holder_keeps_the_lock_and_a_frozen_one_loses_it(settings, database):
    with held_elsewhere(settings) as holder:
        time.sleep(2 * SILENCE)
        assert not is_free(database)
        holder.suspend()
        wait_for(lambda: is_free(database))


def test_a_job_that_fails_gives_back_its_lock_and_an_ordinary_connection(database):
    database.close()
    with pytest.raises(KeyError), database.exclusively("job"):
        raise KeyError
    with database.reading() as session:
        assert session.scalar(text("SHOW idle_session_timeout")) == "0"
        mine = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        assert session.scalar(text(mine)) == 0


def test_a_commit_that_stalls_among_its_checkpoints_gives_up_its_rows(database, monkeypatch):
    def row_is_free():
        database.end_stalled_sessions()
        with database.transaction() as other:
            return other.scalar(text("SELECT id FROM installation FOR UPDATE SKIP LOCKED"))

    with database.reading() as stalled:
        stalled.execute(text("SELECT id FROM installation FOR UPDATE"))
        with pytest.raises(psycopg.OperationalError), checkpoints.writer(stalled) as saver:
            saver.conn.execute("SELECT 1").fetchall()
            assert not row_is_free()
            monkeypatch.setattr(database_module, "LOCK_SILENCE_SECONDS", 0)
            wait_for(row_is_free)
        stalled.invalidate()
