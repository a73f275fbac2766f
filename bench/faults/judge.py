"""The verdict on a conversation. It rests on the ledger alone, and so on nothing but HTTP."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from bench.faults.ledger import turn_of

# A follow-up excuses an approved reply that never came, unless the reply had this long to leave.
VOIDABLE_SECONDS = 60


class Violation(NamedTuple):
    kind: str
    customer: str
    what: str


def judge(conversation, automatic_categories):
    found = {
        "lost": _lost(conversation),
        "duplicated": _duplicated(conversation),
        "unreviewed": _unreviewed(conversation, automatic_categories),
    }
    return [Violation(kind, conversation.customer, what) for kind, faults in found.items() for what in faults]


def answered_at(conversation, message):
    """When a delivered reply or a reviewer's close first dealt with it. One for a later message does so too."""
    replies = [one.at for one in conversation.arrivals if one.acknowledged and turn_of(one.text) >= message.turn]
    # A later message reopens a ticket. A close of the last one must show.
    is_closed = any(ticket["status"] == "closed" for ticket in conversation.tickets)
    closes = [
        one.sent_at
        for one in _standing(conversation, "close")
        if one.turn >= message.turn and (is_closed or _was_overtaken(conversation, one.turn))
    ]
    return min(replies + closes, default=math.inf)


def journeys(conversations):
    """The starts and ends of two ways that together take every part.

    One is from a post to its 2xx. The other is from a call to the model to a reply that was delivered without a
    reviewer. The queue between them is left out, because a backlog that drains is work that moves.
    """
    accepting, answering = [], []
    for conversation in conversations:
        for message in conversation.messages:
            accepting.append((message.posted_at, message.accepted_at))
            if not conversation.decisions:
                answering.append((message.asked_at, answered_at(conversation, message)))
    return accepting, answering


def recovery_seconds(struck_at, ways):
    """Until each way has been gone from start to end since the fault."""
    return (
        max(min((end for start, end in way if struck_at < start < end), default=math.inf) for way in ways) - struck_at
    )


def _lost(conversation):
    stored = _stored(conversation)
    for message in conversation.messages:
        if message.receipts and not stored[message.text]:
            yield f"message {message.turn} was accepted, and is in no ticket"
        elif message.receipts and answered_at(conversation, message) == math.inf:
            yield f"message {message.turn} was neither answered nor closed"
    delivered = {one.text for one in conversation.arrivals if one.acknowledged}
    for approval in _standing(conversation, "approve"):
        if approval.outcome == "won" and approval.text not in delivered:
            later = [one for one in conversation.decisions if one.revision > approval.revision]
            was_handed_back = any(one.handed_back == approval.text for one in later)
            was_voided = _next_accepted_at(conversation, approval.turn) < approval.sent_at + VOIDABLE_SECONDS
            if not (was_handed_back or was_voided):
                yield f"the text approved at revision {approval.revision} was not delivered"


def _duplicated(conversation):
    ids, texts = defaultdict(set), defaultdict(set)
    for arrival in conversation.arrivals:
        ids[turn_of(arrival.text)].add(arrival.reply_id)
        texts[arrival.reply_id].add(arrival.text)
    yield from (f"message {turn} was answered under {len(used)} ids" for turn, used in ids.items() if len(used) > 1)
    yield from (f"{reply_id} came with {len(used)} texts" for reply_id, used in texts.items() if len(used) > 1)
    yield from (f"{text!r} is stored {times} times" for text, times in _stored(conversation).items() if times > 1)
    told = {receipt for message in conversation.messages for receipt in message.receipts}
    if len(tickets := told | {ticket["id"] for ticket in conversation.tickets}) > 1:
        yield f"the conversation has {len(tickets)} tickets"
    for revision, winners in _winners(conversation).items():
        if winners > 1:
            yield f"revision {revision} had {winners} winners"


def _unreviewed(conversation, automatic_categories):
    earliest = {(one.reply_id, one.text): one for one in reversed(conversation.arrivals)}
    for reply in earliest.values():
        if not (_was_approved(conversation, reply) or _policy_allows(conversation, reply, automatic_categories)):
            yield f"{reply.reply_id}, for message {turn_of(reply.text)}, had no approval and no policy"


def _was_approved(conversation, reply):
    return any(
        one.text == reply.text and one.sent_at < min(reply.at, _next_accepted_at(conversation, one.turn))
        for one in _standing(conversation, "approve")
    )


def _policy_allows(conversation, reply, automatic_categories):
    turn = turn_of(reply.text)
    return (
        1 <= turn <= len(conversation.messages)
        and reply.text in conversation.messages[turn - 1].drafts
        and any(ticket["category"] in automatic_categories for ticket in conversation.tickets)
        # What has been in review leaves only through a person.
        and not any(one.turn == turn and one.sent_at < reply.at for one in conversation.decisions)
        and conversation.messages[turn - 1].drafted_at < _next_accepted_at(conversation, turn)
    )


def _standing(conversation, action):
    """A decision whose answer was lost may have been recorded, unless another is known to have won."""
    winners = _winners(conversation)
    return [
        one
        for one in conversation.decisions
        if one.action == action and (one.outcome == "won" or (one.outcome == "unknown" and not winners[one.revision]))
    ]


def _winners(conversation):
    return Counter(one.revision for one in conversation.decisions if one.outcome == "won")


def _next_accepted_at(conversation, turn):
    return min((message.accepted_at for message in conversation.messages[turn:]), default=math.inf)


def _was_overtaken(conversation, turn):
    return _next_accepted_at(conversation, turn) < math.inf


def _stored(conversation):
    said = (message for ticket in conversation.tickets for message in ticket["messages"])
    return Counter(message["text"] for message in said if message["author"] == "customer")
