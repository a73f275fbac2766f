"""Audit events in plain words. Each follows its actor's name."""

from ticket_agent.base.reasons import explain
from ticket_agent.storage.audit import Event
from web.base import report_wording
from web.base.settings_wording import describe_setting

SENTENCES = report_wording.SENTENCES | {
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
}
DECISIONS = {"approve": "approved the draft", "redraft": "asked for a new draft", "close": "closed it"}


def describe_event(event: Event) -> str:
    detail = event.detail | {"reason": explain(event.detail.get("reason"))}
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
    return SENTENCES[event.kind].format(**detail) if event.kind in SENTENCES else describe_setting(event)
