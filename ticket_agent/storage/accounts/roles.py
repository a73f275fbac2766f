"""Roles, and the actors that have them."""

from dataclasses import dataclass
from typing import Literal

from ticket_agent.base.errors import NotAllowed

Role = Literal["submitter", "viewer", "reviewer", "admin"]

# A submitter is a token that posts tickets and reads nothing; a viewer reads and changes nothing.
ACTS_AS: dict[Role, set[Role]] = {
    "submitter": {"submitter"},
    "viewer": {"viewer"},
    "reviewer": {"submitter", "viewer", "reviewer"},
    "admin": {"submitter", "viewer", "reviewer", "admin"},
}


@dataclass(frozen=True)
class Actor:
    """A person, a token or the command line. `name` goes into the audit log."""

    name: str
    role: Role
    user_id: int | None = None
    token_id: int | None = None

    def can(self, role: Role) -> bool:
        return role in ACTS_AS[self.role]

    def require(self, role: Role) -> None:
        if not self.can(role):
            raise NotAllowed(f"This needs the {role} role, and yours is {self.role}.")


# Whoever can run commands on the home folder can read its database too.
COMMAND_LINE = Actor("command line", "admin")
