"""Template filters that put audit events and replies into words, or pass a reply to the page's script."""

import json
from collections.abc import Mapping
from typing import Any

from ticket_agent.assistant.policy import describe_policy
from ticket_agent.base.reasons import Reason, combine_reasons, explain, parts_of
from ticket_agent.storage.models.audit import AuditEvent
from ticket_agent.storage.models.outbox import OutboxItem
from ticket_agent.storage.models.tickets import Unsent
from ticket_agent.storage.types import Draft
from ticket_agent.tickets.replies import ReplyOrigin

# The text of each kind of audit event. Pages show it after the actor's name.
SENTENCES = {
    # Tickets
    "review": "sent it to review: {reason}",
    "auto_approved": "approved the reply under the {category} policy",
    "decision_voided": "dropped a decision: {reason}",
    "reply_voided": "held the reply back: {reason}",
    "reply_failed": "gave up: {reason}",
    "attempt_failed": "could not deliver the reply (attempt {attempt}): {cause}",
    "looked_up": "looked up {words}",
    "action_approved": "approved the action {words}",
    "action_done": "carried out {words}",
    "action_voided": "did not run the action: {reason}",
    "action_failed": "stopped: {reason}",
    "action_confirmed": "found that the action happened: {words}",
    "action_ruled_out": "found that the action did not happen: {words}",
    "shadowed": "sent nothing, because shadow mode was on",
    "forgotten": "removed a message of ticket #{number} from memory",
    "notice_voided": "held the waiting notice back: {reason}",
    "notice_failed": "gave up: {reason}",
    "alert_failed": "gave up: {reason}",
    "handover_voided": "did not hand over: {reason}",
    "handover_failed": "gave up: {reason}",
    "test_failed": "gave up: {reason}",
    "remark": "noted: {reason}",
    "arrived_late": "found that the reply that was given up arrived after all",
    "failure_dismissed": "dismissed the delivery warning",
    "identity_confirmed": "confirmed who the customer is",
    "file_removed": "removed the file {name}",
    "recipients_set": "set the recipients to {to}",
    "closed_elsewhere": "resolved the conversation",
    "reworded": "said that the edit only reworded the draft",
    "rewritten": "said that the edit corrected the draft",
    "autonomy": "reported: {words}",
    "undone": "undid sending",
    "reopened": "reopened it",
    "spam": "marked it as spam",
    "snoozed": "snoozed it",
    "unsnoozed": "ended the snooze",
    "taken_over": "took the conversation over",
    "handed_back": "handed the conversation back to the assistant",
    "fork_adopted": "put a fork's draft in review",
    "recalled": "put a correction in review",
    "correction_waits": "found that a correction to an earlier reply is owed",
    "run_again": "ran it again",
    "rerun": "ran the failed tickets again: {redrafted} redrafted, {sent_again} sent again",
    "recall_started": "recalled version {version} of {article} (replies: {count})",
    "backtest_started": "started backtest {number}",
    "file_attached": "attached {name}",
    "rule_applied": "applied a rule: {action}, for the {field} “{pattern}”",
    "correction_dismissed": "dismissed a correction, so that it is no longer owed",
    "correction_wanted": "asked for a correction to be drafted",
    # The installation and its settings
    "shadow_on": "turned shadow mode on",
    "shadow_off": "turned shadow mode off",
    "restored": "restored this installation from a backup",
    "released": "released sending after the restore",
    "connected": "saved the {what} connection",
    "disconnected": "removed the {what} connection",
    "customer_exported": "exported a customer (tickets: {count})",
    "customer_erased": "erased a customer (tickets: {count})",
    "check_forgotten": "stopped requiring the check {name}",
    "test_sent": "sent a test by {channel}",
    "rule_added": "added a rule: {action}, for the {field} “{pattern}”",
    "rule_removed": "removed the rule for the {field} “{pattern}”",
    "category_set": "saved the category {category}",
    "category_removed": "removed the category {category}",
    "auto_send_stopped": "stopped all automatic sending",
    "auto_send_resumed": "allowed automatic sending again",
    "guidance_set": "changed the guidance",
    "deadlines_set": "changed hours and deadlines",
    "incident_posted": "posted an incident notice",
    "incident_ended": "ended an incident notice",
    "saved_reply_set": "saved the reply “{name}”",
    "saved_reply_removed": "removed the saved reply “{name}”",
    "article_saved": "saved version {version} of the article {article} as {status}",
    "articles_imported": "imported {count} articles",
    "mail_imported": "imported past mail (import {number})",
    "mail_import_taken_back": "took back import {number} of past mail (mails removed: {count})",
    "token_created": "created the {role} token “{name}”",
    "token_revoked": "revoked the token “{name}”",
    "token_taken_over": "took over the token “{name}”",
    "user_invited": "invited {email} as {role}",
    "link_issued": "made a password link for {email}",
    "password_set": "set their password",
}
DECISIONS = {"approve": "approved the draft", "redraft": "asked for a new draft", "close": "closed it"}
# The category menu's value for "no category fits". No category's name can start with a space.
OUT_OF_SCOPE = " out of scope"


def describe_event(event: AuditEvent) -> str:
    detail: dict[str, Any] = event.detail | {"reason": explain(event.detail.get("reason"))}
    match event.kind:
        case "decision":
            act = "approved their own text" if detail["edited"] else DECISIONS[detail["action"]]
            return act + (f", and changed the category to {detail['category']}" if detail["category"] else "")
        case "tested":
            return f"would wait for review: {detail['reason']}" if detail["reason"] else "would need no review"
        case "not_spam":
            return "cleared it as not spam" + (", and unblocked its sender" if detail["unblocked"] else "")
        case "assigned":
            return f"assigned it to {detail['to']}" if detail["to"] else "unassigned it"
        case "escalated":
            return "escalated it" + (f" to {detail['to']}" if detail["to"] else "") + ", because it is overdue"
        case "policy_set":
            return f"set {detail['category']} to {describe_policy(detail['policy'], detail['threshold'])}"
        case "trust_set":
            return (
                f"set earned autonomy {'on' if detail['enabled'] else 'off'}, with a budget of {detail['budget']:.1%}"
            )
        case "user_changed":
            return f"made {detail['email']} {detail['role']}" if detail["active"] else f"deactivated {detail['email']}"
    return SENTENCES[event.kind].format(**detail)


def delivery_in_words(item: OutboxItem) -> str:
    if item.state == "delivered":
        return "Readable in the API" if item.channel == "polling" else "Delivered"
    return "May not have arrived" if item.may_have_left else "Bounced"


def unsent_in_words(unsent: Unsent) -> str:
    return "It was not sent. " * unsent["held_back"] + explain(unsent["reason"]).removesuffix(".") + "."


def apart_from(reason: Reason | None, other: Reason | None) -> Reason | None:
    return combine_reasons(part for part in parts_of(reason) if part not in parts_of(other))


def file_name(file: int, names: Mapping[int, str]) -> str:
    return names.get(file, "a file")


def origin_of(reply: Draft | None) -> str:
    return ReplyOrigin.of(reply).model_dump_json()


def as_form_values(reply: Draft, file_names: Mapping[int, str]) -> str:
    """The reply as JSON, in the shape that `static/js/reply.js` reads and writes."""
    files = {file: file_name(file, file_names) for file in reply.get("files", [])}
    values: dict[str, Any] = {"text": reply["text"], "files": files, "action": {}, "origin": origin_of(reply)}
    if call := reply.get("action"):
        values["action"] = {"tool": call["tool"]} | {
            f"{call['tool']}.{name}": value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in call["arguments"].items()
        }
    if "category" in reply:
        values["category"] = reply["category"] or OUT_OF_SCOPE
    if "recipients" in reply:
        values["to"] = reply["recipients"]["to"]
    return json.dumps(values)
