"""A knowledge source that reads the questions which a web page marks up for search engines (schema.org's FAQPage)."""

import json
import re
from collections.abc import Iterator
from typing import Any

import httpx2
import lxml.html

from ticket_agent import KnowledgeSource, Refusal, SourcePage

PREFIX = "faq+"


def read_faq(address: str) -> Iterator[SourcePage]:
    url = address.removeprefix(PREFIX)
    response = httpx2.get(url, timeout=30, follow_redirects=True)
    if not response.is_success:
        raise Refusal(f"The page answered with HTTP {response.status_code}.")
    for script in lxml.html.fromstring(response.text).xpath("//script[@type='application/ld+json']/text()"):
        for question in questions_in(json.loads(script)):
            title, answer = question["name"], question.get("acceptedAnswer", {}).get("text", "")
            # The markup has no ids, so the question's own words must serve as one.
            yield SourcePage("faq-" + "-".join(re.findall(r"\w+", title.lower()))[:150], title, answer, url=url)


def questions_in(data: Any) -> Iterator[dict[str, Any]]:
    """Search at every depth, because sites nest their markup in different ways."""
    if isinstance(data, dict) and data.get("@type") == "Question":
        yield data
    elif isinstance(data, dict | list):
        for inner in data.values() if isinstance(data, dict) else data:
            yield from questions_in(inner)


FAQ_PAGE = KnowledgeSource(recognises=lambda address: address.startswith(PREFIX), read=read_faq)
