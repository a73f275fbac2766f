"""`ticket-agent mail`: importing past mail."""

from pathlib import Path
from typing import Annotated

import typer

from ticket_agent.base.errors import InvalidInput
from ticket_agent.cli.terminal import opened_installation, progress_bar, say
from ticket_agent.storage.accounts.roles import COMMAND_LINE

commands = typer.Typer(help="Import past mail, and take an import back.", no_args_is_help=True)


@commands.command("import")
def import_mail(
    path: Annotated[Path, typer.Argument(help="An mbox, an .eml file, or a folder of them.")],
    staff: Annotated[
        list[str] | None,
        typer.Option(help="An address that staff answered from, or a whole @domain. MAIL_FROM counts too."),
    ] = None,
    no_other_staff: Annotated[
        bool, typer.Option("--no-other-staff", help="Everyone else is a customer, even those who wrote replies.")
    ] = False,
) -> None:
    """Load past mail as closed tickets. Nothing is drafted or sent."""
    from ticket_agent.channels.email import history

    with opened_installation() as (settings, database), progress_bar("Importing") as progress:
        addresses = history.staff_addresses(settings, staff or [])
        try:
            outcomes = history.import_mail(
                database, settings, COMMAND_LINE, path, addresses, no_other_staff=no_other_staff, progress=progress
            )
        except history.UnnamedStaff as refusal:
            remedy = "Name your team with --staff ADDRESS or --staff @DOMAIN. If the rest are customers, add"
            raise InvalidInput(f"{refusal} {remedy} --no-other-staff.") from None
    say(history.describe_outcomes(outcomes))


@commands.command("imports")
def list_imports() -> None:
    """List the imports of past mail, with their numbers."""
    from ticket_agent.operations.privacy import mail_imports

    with opened_installation() as (_, database), database.reading() as session:
        imports = mail_imports.list_imports(session)
    for one in imports:
        origin = f"{one.at.astimezone():%Y-%m-%d %H:%M} by {one.actor}" if one.actor else "Before the upgrade"
        say(f"{one.number}  {origin}: {one.from_customers:,} from customers, {one.from_staff:,} from staff")
    if not imports:
        say("No imported mail is here.")


@commands.command("take-back")
def take_back(number: Annotated[int, typer.Argument(min=1, max=2**62, help="From `mail imports`.")]) -> None:
    """Remove an import's mails, the tickets that they opened, and those tickets' labels."""
    from ticket_agent.operations.privacy import mail_imports

    with opened_installation() as (_, database):
        say(mail_imports.take_back(database, COMMAND_LINE, number).summary)
