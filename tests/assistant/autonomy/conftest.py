import random

import pytest

from ticket_agent.assistant.autonomy.calibration import Calibration
from ticket_agent.assistant.autonomy.evidence import Observation


class Team:
    """Simulates a team, which routes drafts by its calibration's certificate and decides those that reach review."""

    def __init__(self, seed=0):
        self.chance, self.calibration, self.observations = random.Random(seed), Calibration(0.05), []
        self.certificate = self.calibration.certificate()

    def handle(self, score, error_rate, category="shipping"):
        route = self.certificate.route(score, category, self.chance.random())
        if route.way != "send":
            wrong = self.chance.random() < error_rate
            self.observations.append(Observation(score, category, wrong, route.threshold, route.audit_share))
            self.calibration.add(self.observations[-1:])
            if wrong or len(self.observations) % 20 == 0:
                self.certificate = self.calibration.certificate()
        return route.way

    def earn(self):
        """Earns a threshold above 0.5, from good drafts that score 0.9 and bad ones that score 0.5."""
        while self.certificate.threshold is None:
            self.handle(0.9, 0)
            self.handle(0.5, 1)
        return self


@pytest.fixture
def team():
    return Team
