"""An admin's choices for earned autonomy, and what they would do to the sending that is going on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from ticket_agent.assistant.autonomy.calibration import Calibration
from ticket_agent.assistant.autonomy.certificate import Certificate
from ticket_agent.assistant.autonomy.evidence import WAITING, waiting_drafts
from ticket_agent.assistant.autonomy.settings import Autonomy, load_autonomy
from ticket_agent.assistant.policy_settings import lock_installation
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.settings import Settings
from ticket_agent.review.certifying import certify, report_news, reviewed_categories
from ticket_agent.storage import audit
from ticket_agent.storage.accounts.roles import Actor
from ticket_agent.storage.installation import announce_change


@dataclass(frozen=True)
class Choice:
    trust: Autonomy
    # Set if replies are being sent without review, and this choice holds them back though it leaves the switch on.
    warning: str | None


def weigh_choice(session: Session, *, budget: float, categories: Sequence[str], enabled: bool) -> Choice:
    """Changes nothing."""
    Calibration(budget)
    if refused := set(categories) - set(reviewed_categories(session, categories)):
        raise InvalidInput(
            f"{min(refused)[:100]!r} is not a category on “review each reply”, so it cannot earn autonomy."
        )
    before = load_autonomy(session)
    trust = before.model_copy(update={"budget": budget, "categories": sorted(set(categories)), "enabled": enabled})
    # The old certificate says nothing about another budget or pool. Without one, no worker has named the set-up yet.
    if before.certificate and (trust.budget, trust.categories) != (before.budget, before.categories):
        trust.certificate = certify(session, trust)
    holds_back = (
        before.is_sending and enabled and trust.categories and _bar(trust.certificate) > _bar(before.certificate)
    )
    return Choice(trust, _warning(session, before, trust) if holds_back else None)


def set_autonomy(
    session: Session, actor: Actor, settings: Settings, *, budget: float, categories: Sequence[str], enabled: bool
) -> Choice:
    actor.require("admin")
    row = lock_installation(session)
    choice = weigh_choice(session, budget=budget, categories=categories, enabled=enabled)
    row.trust = choice.trust.model_dump(mode="json")
    audit.record(
        session, "trust_set", actor=actor.name, budget=budget, categories=choice.trust.categories, enabled=enabled
    )
    if choice.warning:
        report_news(session, settings, f"The settings for earned autonomy were changed. {choice.warning}")
    announce_change(session)
    return choice


def _bar(certificate: Certificate | None) -> float:
    """The score that a reply needs in order to be sent."""
    return math.inf if certificate is None or certificate.threshold is None else certificate.threshold


def _warning(session: Session, before: Autonomy, trust: Autonomy) -> str:
    was, now = _bar(before.certificate), _bar(trust.certificate)
    effect = (
        f"raises the score that a reply needs from {was:.2f} to {now:.2f}"
        if trust.is_sending
        else "stops earned sending"
    )
    waiting = sum(waiting_drafts(session, trust.setup, trust.categories).values())
    if waiting and _bar(certify(session, trust, ~WAITING)) < now:
        cause = f"Drafts count as wrong until they are decided, and these categories have {waiting:,} waiting."
    else:
        cause = "Their decisions so far support no more at this budget."
    return f"This {effect} in all the chosen categories, since they share their evidence. {cause}"
