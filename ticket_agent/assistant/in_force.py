"""What happens to a category's replies just now, which may differ from what its policy says."""

from dataclasses import dataclass
from typing import Literal

from ticket_agent.assistant.policy import Policies

Handling = Literal["review", "person", "auto", "earned"]
Pause = Literal["stop_switch", "incident", "shadow_mode", "restore"]


@dataclass(frozen=True)
class InForce:
    way: Handling
    # What holds back the replies that would otherwise leave without review.
    paused_by: Pause | None = None

    @property
    def is_sending(self) -> bool:
        return self.way in ("auto", "earned") and self.paused_by is None


def in_force(policies: Policies, name: str) -> InForce:
    policy, trust = policies.categories[name].policy, policies.trust
    suspended = trust.certificate is not None and name in trust.certificate.suspended_categories
    has_earned = policy == "review" and trust.is_sending and name in trust.categories and not suspended
    if policy != "auto" and not has_earned:
        return InForce(policy)
    pauses: dict[Pause, bool] = {
        "stop_switch": policies.stopped,
        "incident": bool(policies.notice(name)),
        "shadow_mode": policies.shadow,
        "restore": policies.held,
    }
    return InForce("earned" if has_earned else "auto", next((pause for pause, on in pauses.items() if on), None))
