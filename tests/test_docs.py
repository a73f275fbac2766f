"""The manual's links lead somewhere, and the code that it names is where it says."""

import re

import pytest

from tests.support.paths import CHECKOUT

PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("examples/*/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_sound(page, label, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return False
    if target.suffix == ".py" and re.fullmatch(r"`[\w.]+`", label) and not label.endswith(".py`"):
        defined = re.findall(
            r"^ *(?:(?:async )?def |class |type )?(\w+)(?:[(:\[]| =)", target.read_text(), re.MULTILINE
        )
        return set(label.strip("`").split(".")) <= set(defined)
    return not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_to_the_page_heading_or_code_that_they_name(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\[([^\]]+)\]\((?!https?:)([^) ]+)\)", prose)
    assert [link for label, link in links if not is_sound(page, label, link)] == []
