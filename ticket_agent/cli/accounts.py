"""The commands for API tokens, password links and signing secrets."""

from typing import Annotated, Literal

import typer

from ticket_agent.base.errors import InvalidInput, NotFound
from ticket_agent.cli.terminal import opened_installation, transaction
from ticket_agent.storage.accounts.roles import COMMAND_LINE, Role

commands = typer.Typer()
tokens = typer.Typer(help="Create and revoke API tokens.", no_args_is_help=True)
users = typer.Typer(help="Let staff sign in.", no_args_is_help=True)
commands.add_typer(tokens, name="token")
commands.add_typer(users, name="user")


@tokens.command("create")
def create_token(
    name: str, role: Annotated[Role, typer.Option(help="A submitter can only post tickets.")] = "submitter"
) -> None:
    """Print a new token, which belongs to the installation. It cannot be shown again."""
    from ticket_agent.storage.accounts.tokens import create_token

    with transaction() as session:
        secret = create_token(session, COMMAND_LINE, name, role)
    print(secret)


@tokens.command("list")
def list_tokens() -> None:
    """List the tokens in use, with their owners."""
    from ticket_agent.storage.accounts.tokens import list_tokens

    with transaction() as session:
        for token, owner in list_tokens(session):
            print(token.name, token.role, token.created_at.date(), owner.email if owner else "installation", sep="\t")


@tokens.command("revoke")
def revoke_token(name: str) -> None:
    """End a token at once."""
    from ticket_agent.storage.accounts.tokens import revoke_token

    with transaction() as session:
        revoke_token(session, COMMAND_LINE, name)


@users.command("link")
def link(email: Annotated[str | None, typer.Argument(help="Leave out for the first admin.")] = None) -> None:
    """Print a one-time link that sets a password: for the first admin, or for someone who forgot theirs."""
    from ticket_agent.storage.accounts.links import has_users, issue_link, reset_password
    from ticket_agent.storage.accounts.users import find_user

    with opened_installation() as (settings, database), database.transaction() as session:
        user = find_user(session, email) if email else None
        if user is None and has_users(session):
            raise NotFound(f"Nobody has the address {email}.") if email else InvalidInput("Give the user's address.")
        path = reset_password(session, COMMAND_LINE, user.id) if user else issue_link(session, None)
    print(settings.link(path))


@commands.command("secret")
def secret(which: Literal["webhook", "reply"]) -> None:
    """Print the secret that signs incoming webhooks, or our replies."""
    from ticket_agent.channels.signing import load_secrets

    with opened_installation() as (settings, database):
        secrets = load_secrets(settings, database)
    print(secrets.incoming if which == "webhook" else secrets.reply)
