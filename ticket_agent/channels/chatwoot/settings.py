"""The Chatwoot channel's settings. The manual's page on channels explains each."""

from typing import Literal

from pydantic import SecretStr

from ticket_agent.base.settings import ChannelSettings, HttpUrl


class ChatwootSettings(ChannelSettings):
    chatwoot_url: HttpUrl | None = None
    chatwoot_token: SecretStr | None = None
    chatwoot_secret: SecretStr | None = None
    chatwoot_mode: Literal["reply", "notes"] = "reply"
