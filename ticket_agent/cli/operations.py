"""The commands for an operator: doctor, backups, shadow mode, and exporting or erasing a customer."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ticket_agent.base.text.plurals import counted
from ticket_agent.cli.terminal import opened_installation, say, transaction
from ticket_agent.storage.accounts.roles import COMMAND_LINE

commands = typer.Typer()
customers = typer.Typer(help="Export or erase all that is stored about one customer.", no_args_is_help=True)
commands.add_typer(customers, name="customer")

Email = Annotated[str | None, typer.Option(help="For a customer who is known by their address.")]
CustomerId = Annotated[str | None, typer.Option("--id", help="For a customer who has an id.")]


@commands.command()
def doctor() -> None:
    """Check the servers, the model and the channels, and say how to mend what fails."""
    from ticket_agent.base.settings import load_settings
    from ticket_agent.operations.health.doctor import run_checks

    failed = False
    for result in run_checks(load_settings()):
        say(f"{result.status:6}{result.subject:18}{result.text}".rstrip())
        failed |= result.status == "FAIL"
    raise typer.Exit(failed)


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file. It will hold secrets.")]) -> None:
    """Save the whole running installation in one file."""
    from ticket_agent.operations.backups.backup import back_up

    with opened_installation(any_schema=True) as (settings, database):
        back_up(settings, database, file)
    say(f"Saved {file} ({file.stat().st_size / 1e6:,.1f} MB).")


@commands.command()
def restore(file: Path) -> None:
    """Fill a new home from a backup, with no `up` running."""
    from ticket_agent.base.settings import SETTINGS_FILE, load_settings
    from ticket_agent.operations.backups.restore import restore

    settings = load_settings(join_running=False)
    say(f"Restored the backup of {restore(settings, file).made_at} into {settings.home}.")
    if settings.database_url:
        say(f"Its {SETTINGS_FILE} now names the database that holds it.")
    say("Sending is held back. Stop the original, run `ticket-agent up` for this home, then `ticket-agent release`.")


@commands.command()
def release() -> None:
    """Let sending go on after a restore."""
    from ticket_agent.review.going_live import release_hold

    with transaction() as session:
        release_hold(session, COMMAND_LINE)
    say("Sending goes on.")


@commands.command()
def forget_check(name: str) -> None:
    """Stop requiring an extension's check that you have uninstalled."""
    from ticket_agent.assistant.checks import extensions

    with transaction() as session:
        extensions.forget_check(session, COMMAND_LINE, name)
    say(f"Drafts no longer need the check {name}.")


@commands.command()
def shadow(
    state: Literal["on", "off"],
    close: Annotated[bool, typer.Option("--close", help="With `off`: close the tickets in review.")] = False,
) -> None:
    """In shadow mode, tickets are drafted and nothing is sent."""
    from ticket_agent.review.going_live import set_shadow, undecided
    from ticket_agent.storage.installation import installation

    with transaction() as session:
        going_live = installation(session).shadow and state == "off"
        up_to = undecided(session).latest_message if close else None
        closed = set_shadow(session, COMMAND_LINE, state == "on", close_up_to=up_to)
        kept = undecided(session).count
    say(f"Shadow mode is {state}.")
    if going_live and (closed or kept):
        say(f"{counted(closed, 'ticket')} closed, and {kept:,} kept in review, marked as perhaps answered elsewhere.")


@customers.command()
def export(
    file: Annotated[Path, typer.Argument(help="A new zip.")], email: Email = None, id: CustomerId = None
) -> None:
    """Save a customer's tickets, files and history."""
    from ticket_agent.operations.backups.archive import new_private_file
    from ticket_agent.operations.privacy.customers import identify
    from ticket_agent.operations.privacy.export import export_customer

    with opened_installation() as (_, database), new_private_file(file) as opened:
        count = export_customer(database, COMMAND_LINE, identify(email, id), opened)
    say(f"Saved {counted(count, 'ticket')} in {file}, with internal notes.")


@customers.command()
def erase(
    email: Email = None,
    id: CustomerId = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Remove a customer's tickets, and all that was made from them."""
    from ticket_agent.operations.privacy.customers import find_customer_data, identify
    from ticket_agent.operations.privacy.erasure import erase_customer

    customer = identify(email, id)
    with opened_installation() as (_, database):
        with database.reading() as session:
            found = find_customer_data(session, customer)
        if found.namesakes:
            say(f"These give the same address, and stay unless you erase them too: {', '.join(found.namesakes)}")
        if not yes:
            messages = counted(len(found.guest_messages), "message")
            guest = f" and {messages} on other tickets" if found.guest_messages else ""
            typer.confirm(f"Erase {counted(len(found.tickets), 'ticket')}{guest} for good?", abort=True)
        erased = erase_customer(database, COMMAND_LINE, customer)
    say(f"Erased {counted(len(erased.tickets), 'ticket')}. Older backups still hold them.")
