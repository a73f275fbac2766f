"""A real `up` on a small filesystem that is really full. Mounting one takes a process of its own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.api import Api
from tests.support.installation import running_installation
from tests.support.paths import CHECKOUT
from tests.support.waiting import wait_for


def test_a_full_disk_is_named_and_work_goes_on_once_there_is_room(tmp_path, encoder):
    mounted = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=150m disk "$0" && exec "$@"', tmp_path]
    if sys.platform != "linux" or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no private mount")
    command = [*mounted, sys.executable, "-m", "tests.operations.health.test_full_disk", tmp_path]
    ran = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def fill(file):
    with file.open("ab", buffering=0) as opened, suppress(OSError):
        while True:
            opened.write(bytes(2**20))


def run_out_of_room(disk):
    home, filler = disk / "home", disk / "filler"
    with running_installation(home, {"TICKET_AGENT_WORKERS": "1"}) as up, httpx.Client(base_url=up.url) as http:
        api = Api(http, up.cli("token", "create", "tests", "--role", "admin").stdout.strip(), "")

        def post():
            return api.call("POST", "/tickets", {"customer": {"id": "7"}, "text": os.urandom(200_000).hex()})

        def expect_the_disk_to_be_named():
            for answer in (post(), http.get("/readyz")):
                assert (answer.status_code, "disk is full" in answer.text) == (503, True), answer.text
            doctor = up.cli("doctor")
            assert doctor.returncode == 1 and f"Make room on the disk that holds {home}" in doctor.stdout, doctor
            assert "DATABASE_URL" not in doctor.stdout + doctor.stderr, doctor

        fill(filler)
        expect_the_disk_to_be_named()

        # Whether Postgres can restart on a full disk depends on a few kilobytes, so the test keeps it from starting.
        hidden = (home / "postgres/PG_VERSION").rename(home / "hidden")
        os.kill(up.pids("postgres")[0], signal.SIGKILL)
        wait_for(lambda: "postgres exited" in up.output, explain=lambda: up.output)
        assert "The disk is full" in up.output, up.output
        expect_the_disk_to_be_named()

        filler.unlink()
        hidden.rename(home / "postgres/PG_VERSION")
        wait_for(up.is_ready, explain=lambda: up.output)
        ticket = post().json()["id"]
        wait_for(lambda: api.status(ticket) == "review")
        assert [(one["id"], one["failure"]) for one in api.tickets()] == [(ticket, None)]


if __name__ == "__main__":
    run_out_of_room(Path(sys.argv[1]))
