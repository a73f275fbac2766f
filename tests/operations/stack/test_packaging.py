import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.installation import running_installation
from tests.support.paths import CHECKOUT
from tests.support.programs import need_program

UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it would be committed now."""
    git, copy = need_program("git"), tmp_path_factory.mktemp("repository")
    run(git, "init", "--quiet", copy)
    run(git, f"--work-tree={CHECKOUT}", "add", "--all", cwd=copy)
    run(
        git, "-c", "user.name=Tests", "-c", "user.email=tests@example.com", "commit", "--no-gpg-sign", "-mAll", cwd=copy
    )
    run(git, "checkout", "--quiet", ".", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """The names in a wheel built from only what .dockerignore lets through."""
    context = tmp_path_factory.mktemp("context")
    for line in (repository / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source = repository / line[1:]
            (shutil.copytree if source.is_dir() else shutil.copy)(source, context / source.name)
    run(*UV, "build", "--wheel", context)
    with zipfile.ZipFile(next(context.glob("dist/*.whl"))) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def test_the_wheel_holds_all_code_and_data_and_does_not_shadow_alembic(repository, wheel):
    places = {name: name for name in ("ticket_agent", "web", "worker")}
    places |= {name: f"ticket_agent/bundled/{name}" for name in ("alembic", "kb_data")}
    assert wheel == {f"{place}/{file}" for name, place in places.items() for file in files_in(repository / name)}


def test_the_demo_runs_from_an_install_outside_the_checkout(repository, wheel, tmp_path):
    run(*UV, "venv", "--python", sys.executable, tmp_path / "venv")
    run(*UV, "pip", "install", "--python", tmp_path / "venv", "--no-deps", f"git+{repository.as_uri()}")
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    assert wheel <= files_in(packages)
    # A .pth file shares our dependencies. It does not expose the checkout, because nested .pth files are not read.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    with running_installation(tmp_path / "home", demo=True, program=[tmp_path / "venv/bin/ticket-agent"]) as demo:
        token = demo.cli("token", "create", "tests", "--role", "admin").stdout.strip()
        tickets = httpx.get(f"{demo.url}/api/v1/tickets", headers={"Authorization": f"Bearer {token}"})
        assert tickets.json()["items"]
        assert "<form" in httpx.get(demo.url, follow_redirects=True).text
        assert "curl" in demo.output


def test_every_dependency_is_pinned_to_a_version_that_fits():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    lines = (CHECKOUT / "constraints.txt").read_text().splitlines()
    pins = [line.partition(" ;")[0].split("==") for line in lines if not line.startswith("#")]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions and all(version in wanted.specifier for version in versions), f"{wanted}: run scripts/pin"
