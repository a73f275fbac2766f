"""Declares the Chatwoot channel."""

import re
from typing import Any

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.settings import Settings
from ticket_agent.channels.chatwoot.sender import ChatwootSender
from ticket_agent.channels.chatwoot.settings import ChatwootSettings
from ticket_agent.channels.connection_test import address_probe
from ticket_agent.channels.declaration import Channel, ChannelTest, Inbound, Outbound


def _test_payload(_: Settings, target: str) -> dict[str, Any]:
    if not (ids := re.fullmatch(r"(\d{1,18})/(\d{1,18})", target.strip(), re.ASCII)):
        raise InvalidInput("Give the ids of an account and a conversation, such as 1/42. The test is a private note.")
    return {"route": {"account": int(ids[1]), "conversation": int(ids[2])}}


CHATWOOT = Channel(
    name="chatwoot",
    title="Chatwoot",
    settings=ChatwootSettings,
    inbound=Inbound(
        title="Chatwoot's webhook",
        needs=("chatwoot_secret",),
        add_routes="ticket_agent.channels.chatwoot.routes:add_routes",
    ),
    outbound=Outbound(
        title="Replies in Chatwoot",
        needs=("chatwoot_url", "chatwoot_token"),
        sender=lambda settings, _, poster: ChatwootSender(ChatwootSettings.of(settings), poster),
        marks_point_of_no_return=True,
        test=ChannelTest(_test_payload, asks_for="Account/conversation"),
    ),
    probes=(address_probe("Chatwoot address", "chatwoot_url"),),
)
