"""Finding the parts of a page that its styles hide or strike out."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import Any

import cssselect2
import tinycss2

from ticket_agent.base.errors import TooLarge

LONGEST_STYLES = 1_000_000
# Matching compares each element with every rule that may apply to it.
MOST_COMPARISONS = 1_000_000

# For each property, the values that keep text from a reader. Struck-out text would read as still true.
_HIDING = {"display": {"none"}, "visibility": {"hidden", "collapse"}, "text-decoration": {"line-through"}}
# Linked style sheets are not fetched, so assume the hiding classes that the common frameworks define.
_USUAL_STYLES = ".hidden, .hide, .is-hidden, .d-none { display: none } .invisible { visibility: hidden }"
# Bootstrap's "d-none d-md-block" and Tailwind's "hidden md:block" hide an element on narrow screens only.
_SHOWN_WHEN_WIDE = re.compile(r"(?:d-(?:sm|md|lg|xl)-|(?:sm|md|lg|xl):)(?:block|inline|flex|grid|table)")
_SCREEN_WORDS = {"only", "all", "screen", "and"}

# A CSS property, whether its value hides the element, and whether it is marked !important.
Declaration = tuple[str, bool, bool]


def hidden_elements(page: Any) -> list[Any]:
    """The elements that the page's own style sheets and style attributes hide on a wide screen."""
    styled = page.xpath("//body//*[@style]")
    sheets = [sheet.text or "" for sheet in page.xpath("//style") if _is_for_screens(sheet.get("media", ""))]
    if sum(map(len, [*sheets, *{element.get("style") for element in styled}])) > LONGEST_STYLES:
        raise TooLarge(f"The styles are over {LONGEST_STYLES:,} characters long.")
    matcher = cssselect2.Matcher()
    for sheet in (_USUAL_STYLES, *sheets):
        _add_rules(matcher, tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True))
    elements = list(cssselect2.ElementWrapper.from_html_root(page).iter_subtree())
    if sum(_comparison_count(matcher, element) for element in elements) > MOST_COMPARISONS:
        raise TooLarge("The page has too many style rules for its size.")
    # A page that hides its whole body does so only until its scripts have run.
    return [one.etree_element for one in elements if one.local_name not in ("html", "body") and _hides(matcher, one)]


def _comparison_count(matcher: Any, element: Any) -> int:
    by_class = (matcher.class_selectors.get(name, ()) for name in element.classes)
    by_tag, by_id = matcher.lower_local_name_selectors.get(element.local_name), matcher.id_selectors.get(element.id)
    return sum(map(len, (matcher.other_selectors, by_tag or (), by_id or (), *by_class)))


def _hides(matcher: Any, element: Any) -> bool:
    # Rules are matched weakest first. The inline style beats them all, except those marked !important.
    declared = [one for _, _, pseudo, rule in matcher.match(element) if not pseudo for one in rule]
    if any(map(_SHOWN_WHEN_WIDE.match, element.classes)):
        declared.append(("display", False, False))
    declared += _inline(element.etree_element.get("style", ""))
    return any({name: hides for name, hides, _ in sorted(declared, key=lambda one: one[2])}.values())


def _add_rules(matcher: Any, rules: Iterable[Any]) -> None:
    for rule in rules:
        if rule.type == "qualified-rule" and (declarations := list(_declarations(rule.content))):
            for selector in _selectors(rule.prelude):
                matcher.add_selector(selector, declarations)
        elif rule.type == "at-rule" and rule.content and _applies(rule):
            _add_rules(matcher, tinycss2.parse_rule_list(rule.content))


def _selectors(tokens: Iterable[Any]) -> Iterator[Any]:
    """Compiles each selector alone, so that one unknown to cssselect2, such as `:invalid`, loses no others."""
    for is_comma, selector in groupby(tokens, lambda token: token == ","):
        if not is_comma:
            with suppress(cssselect2.SelectorError):
                yield from cssselect2.compile_selector_list(list(selector))


def _applies(rule: Any) -> bool:
    if rule.lower_at_keyword == "media":
        return _is_for_screens(tinycss2.serialize(rule.prelude))
    return rule.lower_at_keyword in ("layer", "supports")


def _is_for_screens(media: str) -> bool:
    """Whether a list of media queries holds on any screen that is wide enough."""

    def holds(token: Any) -> bool:
        if token.type == "() block":
            return bool(re.match(r"\s*(?:min-width|width\s*>)", tinycss2.serialize(token.content)))
        return token.type == "whitespace" or (token.type == "ident" and token.lower_value in _SCREEN_WORDS)

    queries = media.lower().replace("not print", "screen").split(",")
    return any(all(map(holds, tinycss2.parse_component_value_list(query))) for query in queries)


@lru_cache(256)
def _inline(style: str) -> tuple[Declaration, ...]:
    return tuple(_declarations(style)) if style else ()


def _declarations(block: Any) -> Iterator[Declaration]:
    for one in tinycss2.parse_blocks_contents(block):
        name = one.lower_name.replace("decoration-line", "decoration") if one.type == "declaration" else ""
        if name in _HIDING:
            words = {token.lower_value for token in one.value if token.type == "ident"}
            yield name, not words.isdisjoint(_HIDING[name]), one.important
