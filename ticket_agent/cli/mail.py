from pathlib import Path
from typing import Annotated

import typer

from ticket_agent.cli.terminal import opened_installation, progress_bar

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
    from ticket_agent.channels.email.history import describe_outcomes, import_mail, staff_addresses

    with opened_installation() as (settings, database), progress_bar("Importing") as progress:
        addresses = staff_addresses(settings, staff or [])
        outcomes = import_mail(database, settings, path, addresses, progress)
    print(describe_outcomes(outcomes))
    if not addresses:
        print("No staff address is known, so every mail counted as a customer's. Name yours with --staff.")
