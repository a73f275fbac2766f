"""A check that holds a draft for review if it uses a phrase that the shop has banned."""

import os
import re
from collections.abc import Iterator

from ticket_agent import Check, CheckFinding, DraftToCheck

PHRASES = os.environ.get("SHOP_BANNED_PHRASES", "our fault, guaranteed, risk-free").split(",")


def find_banned_phrases(draft: DraftToCheck) -> Iterator[CheckFinding]:
    for phrase in filter(None, map(str.strip, PHRASES)):
        if found := re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", draft.text, re.IGNORECASE):
            yield CheckFinding(f"The shop never says “{phrase}”.", words=found[0])


# A shorter list lets more drafts through, so the list is the check's version.
BANNED_PHRASES = Check(find_banned_phrases, version=",".join(PHRASES))
