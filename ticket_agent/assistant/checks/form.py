"""Checks that a draft is a finished reply to a customer, with no placeholder, secret, leak or repetition."""

import re
from collections.abc import Iterator
from functools import lru_cache

from ticket_agent.assistant.checks.parsing import QUOTED, CheckContext, ParsedText, finding, phrase
from ticket_agent.assistant.drafting.prompt import RULES
from ticket_agent.base.text.language import HAN
from ticket_agent.base.text.masking import CARD, SECRET, mask
from ticket_agent.storage.types import Finding

_TEMPLATE_FIELD = r"\{\{[^{}\n]{1,60}\}\}|\[(?i:your|customer|agent|insert|name|company|order number)[^\[\]\n]{0,40}\]"
_UNFILLED = re.compile(rf"{_TEMPLATE_FIELD}|{re.escape(CARD[1:-1])}|{re.escape(SECRET[1:-1])}")
_MARKUP = re.compile(
    r"\[[^\[\]\n]{1,60}\]|\{[^{}\n]{1,60}\}|[<‹](?!http|[\w.]+@)[/|A-Za-z][^<>\n]{0,30}>?|[Xx]{3,}|_{3,}|某某|\ufffd"
    r"|^[{\[]"
)
_WRONG_VOICE = re.compile(
    r"\ban ai\b|\blanguage model\b|\b(?:the|these|provided|numbered) (?:sources?|guidance|prompt|context)\b"
    r"|\bsource \d|\bthe (?:customer|user)(?:'s| is| has| asks| asked| wants| says| should| can)\b"
    r"|^(?:subject|assistant|customer|user|reply|answer|response|link|message|system) ?:"
    r"|\bhere(?:'s| is) (?:a|an|the|my) (?:\w+ ){0,2}(?:reply|response|draft|version)\b|\b(?:these|the) checks\b"
    r"|\bi(?: cannot| can't|'m unable to| am unable to|'m not able to) (?:help|assist|answer|comply|provide)"
    r"|\bmy (?:order|parcel|package|refund|account|card|password|payment)\b"
    r"|作为(?:一个)?(?:ai|人工智能)|语言模型|根据(?:提供的)?(?:来源|资料)|我无法(?:回答|协助|帮)|^(?:主题|回复):"
    r"|我的(?:订单|包裹)"
)
_ASKS_FOR_SECRET = re.compile(
    r"\b(?:send|tell|give|share|provide|reply with|confirm)\b(?: \w+){0,5} (?:password|cv[vc]|pin|card number"
    r"|card details)\b(?! reset)|(?:提供|告诉|告知|发送)\w{0,6}(?:密码|卡号|验证码|安全码)(?!重置)"
)
_GREETED = re.compile(r"(?:Hi|Hello|Hey|Dear|Hallo|Hola|Bonjour|Ciao|Olá) (?:M[rs]s?\.? )?([A-ZÀ-Þ]\w+)")
_GENERIC_NAMES = {"customer", "there", "sir", "madam", "valued", "again"}
_UNFINISHED = re.compile(r"(?:[,:;，：、(（]|\b(?:and|or|the|to|of|your|within|with|for|is|will))\Z")
_WORD, _CHARACTER = re.compile(rf"[^\W{HAN}]+"), re.compile(f"[{HAN}]")
_STUTTER = re.compile(r"(\w.{0,20}?)\1{4}")
# A run of this many identical words counts as copied. In Chinese, it takes twice as many characters.
_NGRAM_LENGTH = 6


def check_placeholders(text: str) -> Iterator[Finding]:
    for found in _UNFILLED.finditer(text):
        yield finding("placeholder", "The draft has the placeholder {} in it.", found[0])


def check_form(text: str, context: CheckContext) -> Iterator[Finding]:
    yield from check_placeholders(text)
    for found in _MARKUP.finditer(text):
        if not _UNFILLED.search(found[0]) and not _is_in_source(found[0].lower(), context):
            yield finding("placeholder", "The draft has the placeholder or markup {} in it.", found[0])
    if _UNFINISHED.search(text) and not _has_acceptable_ending(context):
        yield finding("cut_off", "The draft stops in the middle of a sentence.")
    greeted = _GREETED.match(text)
    if greeted and greeted[1].lower() not in _GENERIC_NAMES and greeted[1].lower() not in context.customer_folded:
        yield finding("placeholder", "The draft greets {}, a name that the customer did not give.", greeted[1])
    yield from _check_repetition(context.draft)
    yield from _check_own_sentences(context)


def _check_own_sentences(context: CheckContext) -> Iterator[Finding]:
    for sentence in context.own_sentences:
        folded = sentence.folded
        wrong_voice = _WRONG_VOICE.search(folded)
        if wrong_voice and not _is_in_source(wrong_voice[0], context):
            yield finding("voice", "{} is not something that support would write to a customer.", sentence.text)
        if mask(sentence.text) != sentence.text:
            yield finding("secret", "The draft holds a card number or a secret.")
        if any(_ASKS_FOR_SECRET.search(clause.folded) and not clause.is_negated for clause in sentence.clauses):
            yield finding("secret", "{} asks the customer for a secret.", sentence.text)
        if sentence.is_courtesy:
            continue
        ngrams = _ngrams(folded).difference(*(_cached_ngrams(source.folded) for source in context.sources.values()))
        if ngrams & _cached_ngrams(RULES.lower()) or ngrams & _cached_ngrams(QUOTED.sub(" ", context.guidance.folded)):
            yield finding("leak", "{} repeats the model's instructions or the team's guidance.", sentence.text)
        elif (len(sentence.stems) > 1 and folded.rstrip(".!。") in context.customer_folded) or (
            ngrams and 2 * len(ngrams & _ngrams(context.customer_folded)) > len(ngrams)
        ):
            yield finding("echo", "{} only repeats the customer's words.", sentence.text)


def _check_repetition(draft: ParsedText) -> Iterator[Finding]:
    seen: set[str] = set()
    for sentence in draft.sentences:
        stutter = _STUTTER.search(sentence.folded)
        if (sentence.folded in seen and len(sentence.stems) > 1) or (stutter and not stutter[0].isdigit()):
            yield finding("repetition", "The draft repeats itself: {}.", sentence.text)
            return
        seen.add(sentence.folded)


def _has_acceptable_ending(context: CheckContext) -> bool:
    """Whether the last sentence is copied from a source, or is a sign-off such as "Best regards,"."""
    if not context.draft.sentences:  # The draft is nothing but a list marker.
        return False
    last = context.draft.sentences[-1]
    is_sign_off = len(last.folded.split()) <= 3 and bool(phrase(context.language, "courtesy").search(last.folded))
    return is_sign_off or last not in context.own_sentences


def _is_in_source(folded: str, context: CheckContext) -> bool:
    return any(folded in source.folded for source in context.sources.values())


def _ngrams(folded: str) -> set[tuple[str, ...]]:
    ngrams: set[tuple[str, ...]] = set()
    for tokens, length in ((_WORD.findall(folded), _NGRAM_LENGTH), (_CHARACTER.findall(folded), 2 * _NGRAM_LENGTH)):
        ngrams.update(zip(*(tokens[start:] for start in range(length)), strict=False))
    return ngrams


_cached_ngrams = lru_cache(maxsize=4096)(_ngrams)
