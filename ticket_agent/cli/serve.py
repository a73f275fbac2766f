"""The commands that run the product: up, web, worker and migrate."""

import os
import socket
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from ticket_agent.base.errors import Refusal
from ticket_agent.cli.terminal import opened_installation

if TYPE_CHECKING:
    from ticket_agent.base.settings import Settings

commands = typer.Typer(no_args_is_help=True)

Host = Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
HOST, PORT = "127.0.0.1", 8000


@commands.command()
def up(
    demo: Annotated[bool, typer.Option("--demo", help="Load the demo shop, in a home of its own.")] = False,
    host: Host = HOST,
    port: Port = PORT,
) -> None:
    """Run everything in the foreground, until Ctrl-C."""
    from ticket_agent.base.settings import find_home, load_settings
    from ticket_agent.operations.stack.up import Up

    Up(load_settings(find_home(demo=demo), join_running=False), host, port, demo=demo).run()


@commands.command()
def web(host: Host = HOST, port: Port = PORT) -> None:
    """Run only the web process: webhooks, API and console."""
    from ticket_agent.operations.stack.environment import web_command
    from ticket_agent.operations.stack.network import reserve

    settings = _settings_with_servers()
    reserve(host, port).close()
    _become(web_command(host, port), settings)


@commands.command()
def worker(
    queues: Annotated[
        str | None,
        typer.Option("--queues", "-Q", help="Take only these, of: tickets,decisions,delivery,mail,background."),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only tell whether a worker is alive on this host.")] = False,
) -> None:
    """Run only one worker."""
    from ticket_agent.base.settings import checked_queues
    from ticket_agent.operations.dispatch.tasks import ENCODING_QUEUES
    from ticket_agent.operations.stack.environment import WORKER

    try:
        chosen = {} if queues is None else {"queues": checked_queues(queues)}
    except ValueError as error:
        raise Refusal(f"--queues {error}.") from None
    settings = _settings_with_servers().model_copy(update=chosen)
    if check:
        _check_worker()
        return
    if ENCODING_QUEUES.intersection(settings.worker_queues):
        from ticket_agent.base.text.encoder import fetch_encoder

        fetch_encoder(settings)
    _become(WORKER, settings)


@commands.command()
def migrate() -> None:
    """Create the database's tables, or bring them up to date."""
    from ticket_agent.operations.backups.backup import back_up_before_migrating
    from ticket_agent.storage import migrations

    with opened_installation(any_schema=True) as (settings, database):
        back_up_before_migrating(settings, database)
        migrations.migrate(database)
    typer.echo("The database is up to date.")


def _settings_with_servers() -> Settings:
    from ticket_agent.base.settings import load_settings, variable_name

    settings = load_settings()
    missing = [
        variable_name(name) for name in ("database_url", "redis_url", "chroma_url") if not getattr(settings, name)
    ]
    if missing:
        raise Refusal(f"Set {', '.join(missing)}, or run `ticket-agent up`, which starts servers of its own.")
    return settings


def _check_worker() -> None:
    from ticket_agent.operations.dispatch.presence import worker_is_alive

    with opened_installation(any_schema=True) as (_, database), database.transaction() as session:
        if not worker_is_alive(session, host=socket.gethostname()):
            raise Refusal("No worker on this host has a fresh heartbeat.")
    typer.echo("A worker is alive on this host.")


def _become(command: list[str], settings: Settings) -> NoReturn:
    """Replace this process with the command, so that a container's signals reach the web process or worker itself."""
    from ticket_agent.operations.stack.environment import child_environment

    os.execve(command[0], command, child_environment(settings))
