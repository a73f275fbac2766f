"""A channel that takes the private messages to a Telegram bot as tickets, and replies in the same chat."""

import hmac
from typing import Annotated

import httpx2
from fastapi import APIRouter, Header
from pydantic import BaseModel, SecretStr

from ticket_agent import (
    Attempt,
    Channel,
    ChannelSettings,
    Customer,
    Database,
    DeliveryFailure,
    Endpoint,
    Inbound,
    IncomingMessage,
    NotAuthenticated,
    Outbound,
    Poster,
    Refusal,
    Settings,
    Setup,
    SetupField,
)


class TelegramSettings(ChannelSettings):
    telegram_url: str | None = None
    telegram_token: SecretStr | None = None
    # Telegram sends this back with each update, which proves where the update came from.
    telegram_secret: SecretStr | None = None

    def method_url(self, method: str) -> str:
        token = self.telegram_token.get_secret_value() if self.telegram_token else ""
        return f"{str(self.telegram_url).rstrip('/')}/bot{token}/{method}"


class Chat(BaseModel):
    id: int
    type: str
    first_name: str | None = None


class Message(BaseModel):
    chat: Chat
    text: str = ""


class Update(BaseModel):
    update_id: int
    message: Message | None = None


def add_routes(router: APIRouter, endpoint: Endpoint) -> None:
    @router.post("/telegram")
    async def receive_update(update: Update, x_telegram_bot_api_secret_token: Annotated[str, Header()] = "") -> None:
        async with endpoint.track_health():
            require_secret(x_telegram_bot_api_secret_token, endpoint.settings)
            if not (update.message and update.message.text.strip() and update.message.chat.type == "private"):
                return
            chat = update.message.chat
            # In a private chat, the chat's id is the user's. The prefix keeps it apart from the shop's own ids.
            customer = Customer(id=f"telegram:{chat.id}", name=chat.first_name)
            message = IncomingMessage(conversation=str(chat.id), customer=customer, text=update.message.text)
            key, route = f"{chat.id}:{update.update_id}", {"chat_id": chat.id}
            await endpoint.accept(TELEGRAM.submission(message, key=key, route=route, verified_by="telegram"))


def require_secret(given: str, settings: Settings) -> None:
    secret = TelegramSettings.of(settings).telegram_secret
    if not (secret and hmac.compare_digest(given.encode(), secret.get_secret_value().encode())):
        raise NotAuthenticated("The secret token is wrong.")


class TelegramSender:
    def __init__(self, settings: Settings, database: Database, poster: Poster) -> None:
        self._url, self._poster = TelegramSettings.of(settings).method_url("sendMessage"), poster

    async def send(self, attempt: Attempt) -> DeliveryFailure | None:
        if attempt.files:
            return DeliveryFailure("this channel cannot send attachments", permanent=True)
        message = {"chat_id": attempt.delivery.payload["route"]["chat_id"], "text": attempt.delivery.text}
        return await self._poster.post(self._url, message)


def try_token(settings: Settings, database: Database) -> str:
    try:
        httpx2.post(TelegramSettings.of(settings).method_url("getMe"), timeout=10).raise_for_status()
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        # The error's own message shows the address, which holds the token.
        raise Refusal(f"The server did not accept the token ({type(error).__name__}).") from None
    return "The server accepted the token."


TELEGRAM = Channel(
    name="telegram",
    title="Telegram",
    settings=TelegramSettings,
    inbound=Inbound(title="Messages from Telegram", needs=("telegram_secret",), add_routes=add_routes),
    outbound=Outbound(title="Replies to Telegram", needs=("telegram_url", "telegram_token"), sender=TelegramSender),
    setup=Setup(
        title="Telegram",
        fields=(
            SetupField("telegram_url", "Bot API server", example="https://api.telegram.org"),
            SetupField("telegram_token", "Bot token", secret_for="telegram_url"),
            SetupField("telegram_secret", "Webhook secret", secret_for="telegram_url"),
        ),
        test=try_token,
    ),
)
