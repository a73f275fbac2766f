import subprocess
import sys
from pathlib import Path

from ticket_agent.operations.stack.environment import child_environment

TICKET_AGENT = Path(sys.executable).with_name("ticket-agent")


def run_cli(settings, *arguments, env=None, **options):
    """Runs `ticket-agent ARGUMENTS` as a user would. Options go to `subprocess.run`; the exit code is not checked."""
    return subprocess.run(
        [TICKET_AGENT, *map(str, arguments)],
        env=child_environment(settings) | (env or {}),
        **{"capture_output": True, "text": True, "timeout": 180} | options,
    )
