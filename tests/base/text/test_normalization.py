import sys
import unicodedata

import pytest

from ticket_agent.base.text import normalization
from ticket_agent.base.text.normalization import normalize

FORMS = ["NFC", "NFD", "NFKC", "NFKD"]


@pytest.mark.parametrize("form", FORMS)
def test_real_text_is_normalised_as_by_python(form):
    text = "Tie\u0302\u0301ng Vie\u0323\u0302t, ｶﾞｷﾞ ﬁ ①, \u1112\u1161\u11ab, مَرْحَبًا, cafe\u0301"
    text += "—" * 250 + " 👍🏽" * 99
    assert normalize(form, text * 3) == unicodedata.normalize(form, text * 3)


def test_no_kind_of_mark_reaches_python_in_a_long_run(monkeypatch):
    characters = map(chr, range(sys.maxunicode + 1))
    marks = "".join(one for one in characters if unicodedata.combining(unicodedata.normalize("NFKD", one)[0]))
    text, pieces = "a" + "".join(mark * 300 for mark in marks), []
    monkeypatch.setattr(normalization.unicodedata, "normalize", lambda _, piece: pieces.append(piece) or piece)
    assert normalize("NFKD", text) == text
    assert max(map(len, pieces)) <= 101
