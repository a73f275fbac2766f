"""What was seen from outside the product. Times are those of `time.monotonic()`."""

import math
from collections import Counter
from dataclasses import dataclass, field

# A reply does not say which message it answers. So the model and the reviewers end theirs with the sign-off for the
# newest message that they were shown: the first for a ticket's first message, and so on.
SIGN_OFFS = ("Best wishes.", "Kind regards.", "Good luck.")


def signed(text, turn):
    return f"{text} {SIGN_OFFS[turn - 1]}"


def turn_of(text):
    """0 for a text that neither the model nor a reviewer wrote."""
    return next((turn for turn, sign_off in enumerate(SIGN_OFFS, 1) if text.endswith(sign_off)), 0)


@dataclass
class Message:
    text: str
    turn: int
    posted_at: float = math.inf
    accepted_at: float = math.inf
    # The start and the end of the model's first successful call with this as the newest message.
    asked_at: float = math.inf
    drafted_at: float = math.inf
    # What the model wrote for it, in any call, without the citation.
    drafts: set[str] = field(default_factory=set)
    # The ticket that each 2xx named.
    receipts: list[str] = field(default_factory=list)


@dataclass
class Decision:
    revision: int
    action: str
    # How many of the customer's messages the reviewer was shown.
    turn: int
    # With `approve`: the draft that was shown, or the reviewer's own words.
    text: str | None
    sent_at: float
    # "won" for a 2xx, "refused" for a 4xx or no connection, and "unknown" where the answer was lost.
    outcome: str = "unknown"
    # The draft that was shown together with a failure.
    handed_back: str | None = None


@dataclass
class Arrival:
    """One request at the receiver."""

    reply_id: str
    text: str
    at: float
    acknowledged: bool


@dataclass
class Conversation:
    customer: str
    messages: list[Message]
    decisions: list[Decision] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    # The customer's tickets, as the API gives them at the end.
    tickets: list[dict] = field(default_factory=list)


class Ledger:
    def __init__(self):
        self.conversations = {}
        self.messages = {}
        # By status, as `Client.call` gives it.
        self.answers = Counter()

    def open(self, texts):
        customer = f"customer-{len(self.conversations)}@example.com"
        conversation = Conversation(customer, [Message(text, turn) for turn, text in enumerate(texts, 1)])
        self.conversations[customer] = conversation
        self.messages |= {message.text: message for message in conversation.messages}
        return conversation
