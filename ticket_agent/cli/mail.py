from pathlib import Path
from typing import Annotated

import typer

from ticket_agent.cli.terminal import opened_installation, progress_bar
from ticket_agent.errors import InvalidInput

commands = typer.Typer(help="Work with mail.", no_args_is_help=True)


@commands.command("import")
def import_mail(
    path: Annotated[Path, typer.Argument(help="An mbox, an .eml file, or a folder of them.")],
    staff: Annotated[
        list[str] | None,
        typer.Option(help="An address that staff answered from, or a whole @domain. MAIL_FROM counts too."),
    ] = None,
) -> None:
    """Load past mail as closed tickets. Nothing is drafted or sent."""
    from ticket_agent.channels.email.accounts import own_address
    from ticket_agent.channels.email.history import import_mail

    with opened_installation() as (settings, database), progress_bar("Importing") as progress:
        ours = own_address(settings)
        addresses = {address.strip().lower() for address in staff or []} | ({ours.email} if ours else set())
        if any("@" not in address for address in addresses):
            raise InvalidInput("Give --staff as help@example.org or @example.org.")
        outcomes = import_mail(database, settings, path, addresses, progress)
    print(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()) or "There is no mail in it.")
    if not addresses:
        print("No staff address is known, so every mail counted as a customer's. Name yours with --staff.")
