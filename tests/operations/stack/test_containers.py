"""No container runs here: Compose reads the file, and the services' commands run as plain processes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.cli import run_cli
from tests.support.paths import CHECKOUT
from tests.support.programs import need_program
from tests.support.waiting import wait_for
from ticket_agent.base.settings import Settings
from ticket_agent.operations.stack.environment import child_environment
from ticket_agent.operations.stack.network import LOOPBACK, free_port, responds_ok
from ticket_agent.operations.stack.postgres import OPTIONS
from ticket_agent.operations.stack.servers import SERVERS, fetch_programs


def compose_config(folder, env_file):
    shutil.copy(CHECKOUT / "docker-compose.yml", folder)
    (folder / ".env").write_text(env_file)
    command = [fetch_programs({"docker-compose": 5}) / "docker-compose", "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    result = compose_config(tmp_path_factory.mktemp("compose"), "POSTGRES_PASSWORD=one\nVALKEY_PASSWORD=two\n")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def locally(command, port):
    return [word.replace("8000", str(port)).replace("0.0.0.0", LOOPBACK) for word in command]


def path_with_programs():
    return os.pathsep.join([str(Path(sys.executable).parent), str(fetch_programs(SERVERS)), os.environ["PATH"]])


def is_healthy(service, port, env):
    kind, *command = locally(service["healthcheck"]["test"], port)
    env = env | {"PATH": path_with_programs()}
    return subprocess.run(command, shell=kind == "CMD-SHELL", env=env, capture_output=True).returncode == 0


def test_there_is_no_default_password(tmp_path):
    result = compose_config(tmp_path, (CHECKOUT / ".env.example").read_text())
    assert result.returncode != 0
    assert "_PASSWORD" in result.stderr


def test_only_web_is_published_and_only_on_loopback(services):
    published = {name: service["ports"][0]["host_ip"] for name, service in services.items() if "ports" in service}
    assert published == {"web": LOOPBACK}


def test_the_services_match_the_private_servers(services):
    assert services["postgres"]["image"] == f"postgres:{SERVERS['postgresql']}"
    assert services["valkey"]["image"] == f"valkey/valkey:{SERVERS['valkey-server']}"
    assert set(services["postgres"]["command"][1:]) <= {f"--{name}={value}" for name, value in OPTIONS.items()}
    chroma = services["chroma"]["image"].removeprefix("chromadb/chroma:")
    assert f"chromadb=={chroma}\n" in (CHECKOUT / "constraints.txt").read_text()


def test_the_chroma_health_check_tells_up_from_down(services, servers):
    need_program("bash")
    port = urlsplit(servers.chroma_url).port
    assert is_healthy(services["chroma"], port, {})
    servers.kill("chroma")
    try:
        assert not is_healthy(services["chroma"], port, {})
    finally:
        servers.revive()


def test_valkey_takes_its_command_and_its_health_check_needs_the_password(services, tmp_path):
    valkey, socket = services["valkey"], tmp_path / "s"
    command = [*valkey["command"], "--port", "0", "--unixsocket", socket.name]
    env = {"PATH": path_with_programs()}
    check = valkey["healthcheck"]["test"][1].replace("valkey-cli", f"valkey-cli -s {socket.name}")
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: not subprocess.call(check, shell=True, cwd=tmp_path, env=env | valkey["environment"]), 10)
            assert subprocess.call(check, shell=True, cwd=tmp_path, env=env)
        finally:
            server.terminate()


def test_migrate_web_and_worker_make_a_working_installation(services, servers, tmp_path):
    port = free_port()
    with servers.fresh_settings(tmp_path, migrated=False) as settings, ExitStack() as stack:
        env = child_environment(settings) | {"PATH": path_with_programs()}
        subprocess.run(services["migrate"]["command"], env=env, check=True)
        assert not is_healthy(services["web"], port, env)
        assert not is_healthy(services["worker"], port, env)

        running = {}
        for name in ("web", "worker"):
            running[name] = stack.enter_context(subprocess.Popen(locally(services[name]["command"], port), env=env))
            stack.callback(running[name].kill)
        wait_for(lambda: responds_ok(LOOPBACK, port, "/readyz"))
        for name, process in running.items():
            assert is_healthy(services[name], port, env)
            process.terminate()
            process.wait(15)
        assert not responds_ok(LOOPBACK, port, "/healthz")


@pytest.mark.parametrize("part", ["web", "worker"])
def test_a_part_without_servers_names_what_to_set(tmp_path, part):
    result = run_cli(Settings(home=tmp_path, chroma_url="http://chroma:8000"), part)
    assert result.returncode == 1
    assert result.stderr.startswith("Set TICKET_AGENT_DATABASE_URL, TICKET_AGENT_REDIS_URL, or run")
