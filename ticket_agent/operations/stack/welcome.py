"""The message that `up` prints once everything is running."""

import json
import shlex
import shutil
import sysconfig
from textwrap import dedent

from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.certificate import load_autonomy
from ticket_agent.base.settings import SETTINGS_FILE, Settings
from ticket_agent.channels.registry import channel_warnings
from ticket_agent.operations.demo.shop import DEMO_ADMIN
from ticket_agent.operations.health.extensions import extension_warnings
from ticket_agent.storage.accounts.links import has_users, issue_link
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.accounts.tokens import create_token, find_token, revoke_token
from ticket_agent.storage.accounts.users import find_user
from ticket_agent.storage.database import Database
from ticket_agent.storage.installation import installation
from ticket_agent.storage.service_health import read_health

SAMPLE = {"customer": {"email": "ana@example.com"}, "text": "My mug arrived cracked. Can I get a new one?"}
PAUSE_WARNING = "Earned autonomy is on. Changing the chat model or the encoder pauses it until there is fresh evidence."
HELD = "Sending is held back since the restore. Once the original is stopped, run `ticket-agent release`."


def welcome(database: Database, settings: Settings, url: str, *, demo: bool) -> str:
    url = url.rstrip("/")
    with database.transaction() as session:
        if demo:
            sign_in = f"Sign in (the link works once):\n  {url}{issue_link(session, find_user(session, DEMO_ADMIN))}"
        elif has_users(session):
            sign_in = f"Sign in:\n  {url}/sign-in"
        else:
            sign_in = f"Create the first admin (the link works once):\n  {url}{issue_link(session, None)}"
        autonomy, is_held = load_autonomy(session), installation(session).held
        warnings = [] if demo else channel_warnings(settings, read_health(session))
        token = _demo_token(session) if demo else "$TOKEN"
    post = dedent(f"""\
        curl {url}/api/v1/tickets -H "Authorization: Bearer {token}" \\
            -H 'Content-Type: application/json' -d {shlex.quote(json.dumps(SAMPLE))}""")
    return "\n\n".join(
        [
            f"ticket-agent is running{' the demo shop' if demo else ''} at {url}",
            sign_in,
            _about_other_commands(settings),
            "Post a ticket:\n  " + ("" if demo else "TOKEN=$(ticket-agent token create mine --role admin)\n  ") + post,
            _about_the_model(settings),
            *warnings,
            *extension_warnings(),
            *([PAUSE_WARNING] if autonomy.enabled else []),
            *([HELD] if is_held else []),
        ]
    )


def _demo_token(session: Session) -> str:
    """Only a token's hash is kept, so each start prints a new one."""
    if find_token(session, "demo"):
        revoke_token(session, COMMAND_LINE, "demo")
    return create_token(session, COMMAND_LINE, "demo", "reviewer")


def _about_the_model(settings: Settings) -> str:
    if settings.model:
        return f"Drafts are written by {settings.model}."
    return (
        "Drafts quote the matching article. To have a chat model write them, set these in the environment or in\n"
        f"{settings.home / SETTINGS_FILE}, and start again. The console's set-up does the same.\n"
        "  TICKET_AGENT_MODEL=llama3.2\n"
        "  TICKET_AGENT_MODEL_BASE_URL=http://localhost:11434/v1   # any OpenAI-compatible server\n"
        "  TICKET_AGENT_MODEL_API_KEY=...                          # if it needs one"
    )


def _about_other_commands(settings: Settings) -> str:
    lines = [
        "To run other commands, in another terminal:",
        f"export TICKET_AGENT_HOME={shlex.quote(str(settings.home))}",
    ]
    if shutil.which("ticket-agent") is None:
        lines.append(f"export PATH={shlex.quote(sysconfig.get_path('scripts'))}:$PATH")
    return "\n  ".join(lines)
