"""Changes to the installation in plain words, for the audit log. Each follows its actor's name."""

from ticket_agent.assistant.policy import describe_policy
from ticket_agent.storage.audit import Event

SENTENCES = {
    "shadow_on": "turned shadow mode on",
    "shadow_off": "turned shadow mode off",
    "restored": "restored this installation from a backup",
    "released": "released sending after the restore",
    "connected": "saved the {what} connection",
    "disconnected": "removed the {what} connection",
    "customer_exported": "exported a customer (tickets: {count})",
    "customer_erased": "erased a customer (tickets: {count})",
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


def describe_setting(event: Event) -> str:
    detail = event.detail
    match event.kind:
        case "policy_set":
            return f"set {detail['category']} to {describe_policy(detail['policy'], detail['threshold'])}"
        case "trust_set":
            return (
                f"set earned autonomy {'on' if detail['enabled'] else 'off'}, with a budget of {detail['budget']:.1%}"
            )
        case "user_changed":
            return f"made {detail['email']} {detail['role']}" if detail["active"] else f"deactivated {detail['email']}"
    return SENTENCES[event.kind].format(**detail)
