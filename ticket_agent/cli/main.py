"""The `ticket-agent` command. Register a new group of subcommands here."""

import gc
import sys

import typer

from ticket_agent.base.disk import is_disk_full_error
from ticket_agent.base.errors import Refusal
from ticket_agent.cli import accounts, backtests, chat, knowledge, mail, operations, replay, serve, triage

app = typer.Typer(
    help="A self-hosted support ticket engine.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
evaluate = typer.Typer(help="Score triage or retrieval on your own files.", no_args_is_help=True)
evaluate.command("triage")(triage.evaluate)
evaluate.command("retrieval")(knowledge.evaluate)

app.add_typer(serve.commands)
app.add_typer(chat.commands)
app.add_typer(knowledge.commands, name="kb")
app.add_typer(triage.commands)
app.add_typer(evaluate, name="eval")
app.add_typer(mail.commands, name="mail")
app.add_typer(replay.commands)
app.add_typer(backtests.commands, name="backtest")
app.add_typer(accounts.commands)
app.add_typer(operations.commands)


def main() -> None:
    try:
        app()
    except Refusal as refusal:
        sys.exit(str(refusal))
    except Exception as error:
        if not is_disk_full_error(error):
            raise
        whose = "A disk" if isinstance(error, OSError) else "The database's disk"
        sys.exit(f"{whose} is full. Make room, and run this again.")
    finally:
        # Python would otherwise search the loaded libraries for garbage as it exits, which takes half a second.
        gc.freeze()
