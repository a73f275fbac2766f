"""Trying the chat model for real, for doctor and the set-up."""

import asyncio

from ticket_agent.base.errors import Refusal
from ticket_agent.base.settings import Settings


def probe_model(settings: Settings) -> None:
    """Asks the model and the backup model for one word each, and raises a Refusal if either fails."""
    from ticket_agent.assistant.drafting.drafter import Drafter

    async def ask() -> list[str]:
        drafter = Drafter(settings)
        try:
            return await drafter.try_each_model()
        finally:
            await drafter.close()

    if failures := asyncio.run(ask()):
        raise Refusal(" ".join(failures))
