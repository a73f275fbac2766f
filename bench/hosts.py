"""Workers on separate hosts share the load, and one takes over when another's cable is pulled.

The hosts are network namespaces, so this needs root and iproute2. They reach every server over TCP alone.
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import httpx
import uvloop
from sqlalchemy import make_url

from bench import catalogue, rig
from bench.load import answer_all
from bench.report import print_result, print_table
from tests.support.cli import TICKET_AGENT
from tests.support.waiting import wait_for
from ticket_agent.operations.stack.environment import child_environment
from ticket_agent.operations.stack.network import LOOPBACK

# A range that is set aside for benchmarks.
NETWORK = "198.18.77"
HOSTS = 2


def ip(*words):
    subprocess.run(["ip", *" ".join(words).split()], check=True)


@contextmanager
def host(number):
    """Yields its name, and this machine's address as it sees it."""
    name, ours, theirs = f"desk{os.getpid()}-{number}", f"{NETWORK}.{4 * number + 1}", f"{NETWORK}.{4 * number + 2}"
    ip("netns add", name)
    try:
        ip(f"link add {name} type veth peer name eth0 netns {name}")
        ip(f"address add {ours}/30 dev {name}")
        ip(f"link set {name} up")
        ip(f"-n {name} address add {theirs}/30 dev eth0")
        ip(f"-n {name} link set eth0 up")
        yield name, ours
    finally:
        ip("netns delete", name)


class Relay:
    """The private servers listen only here. This offers them on a host's link."""

    def __init__(self):
        self._loop = uvloop.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def offer(self, address, connect):
        async def pump(reader, writer):
            with suppress(OSError, RuntimeError):
                while chunk := await reader.read(1 << 16):
                    writer.write(chunk)
                    await writer.drain()
            writer.close()

        async def relay(reader, writer):
            far_reader, far_writer = await connect()
            await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

        server = asyncio.run_coroutine_threadsafe(
            asyncio.start_server(relay, address, 0, backlog=1024), self._loop
        ).result()
        return server.sockets[0].getsockname()[1]

    def url(self, address, url):
        port = urlsplit(url).port
        return url.replace(
            f"{LOOPBACK}:{port}", f"{address}:{self.offer(address, lambda: asyncio.open_connection(LOOPBACK, port))}"
        )

    def database_url(self, address, url):
        url = make_url(url)
        port = self.offer(address, lambda: asyncio.open_unix_connection(f"{url.query['host']}/.s.PGSQL.5432"))
        return url.set(host=address, port=port, query={}).render_as_string(hide_password=False)


@contextmanager
def worker_on(name, address, settings, relay, log):
    urls = {
        url: relay.url(address, getattr(settings, url))
        for url in ("redis_url", "chroma_url", "reply_url", "model_base_url")
    }
    there = settings.model_copy(update=urls | {"database_url": relay.database_url(address, settings.database_url)})
    command = ["ip", "netns", "exec", name, TICKET_AGENT, "worker"]
    with log.open("w") as file, subprocess.Popen(command, env=child_environment(there), stderr=file) as process:
        try:
            yield
        finally:
            process.kill()


def committed(log):
    return sum(
        json.loads(line)["message"] == "run committed" for line in log.read_text().splitlines() if line.endswith("}")
    )


async def answered(side, stand_in, texts):
    async with aiohttp.ClientSession() as http:
        started = time.monotonic()
        await answer_all(http, side, stand_in, texts)
        return time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=2000)
    count = parser.parse_args().tickets
    if os.geteuid() != 0 or not shutil.which("ip"):
        sys.exit("This needs root and iproute2.")
    texts, relay, rows = catalogue.tickets(2 * count), Relay(), []
    with ExitStack() as stack:
        folder, stand_in = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(rig.stand_in(1)),
        )
        servers = stack.enter_context(rig.scratch_servers())
        side = stack.enter_context(rig.product(servers, stand_in, catalogue.articles(1000), workers=False))
        hosts = [stack.enter_context(host(number)) for number in range(HOSTS)]
        logs = [folder / f"{name}.log" for name, _ in hosts]
        for (name, address), log in zip(hosts, logs, strict=True):
            stack.enter_context(worker_on(name, address, side.settings, relay, log))
        wait_for(lambda: side.count("workers") == HOSTS)

        done = [0] * HOSTS
        for phase, batch in (("Both hosts", texts[:count]), ("The first is cut off after 3 s", texts[count:])):
            if rows:
                threading.Timer(3, ip, [f"link set {hosts[0][0]} down"]).start()
            seconds = uvloop.run(answered(side, stand_in, batch))
            wait_for(lambda: not side.count("tickets WHERE status <> 'answered'"))
            before, done = done, [committed(log) for log in logs]
            rows.append(
                (phase, f"{count / seconds:.0f}", *(now - then for now, then in zip(done, before, strict=True)))
            )
        replies = httpx.get(f"{stand_in}/stats").json()["delivered"]
    print_table(("", "Tickets/s", *(f"Runs on host {number + 1}" for number in range(HOSTS))), rows)
    print_result(tickets=len(texts), replies=replies, shares=rows[0][2:])
    sys.exit(replies != len(texts) or not all(rows[0][2:]))
