import tracemalloc

import pytest

from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.mail import archives
from ticket_agent.base.mail.archives import read_archive
from ticket_agent.base.mail.parsing import parse_mail

SEPARATOR = b"From ana@example.com Thu Jan  1 09:00:00 2026\n"
MAIL = b"From: ana@example.com\n\nHello\n"


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_an_mbox_is_split_only_at_its_separators(tmp_path, ending):
    mbox = SEPARATOR + MAIL + b"\nFrom Monday on\n>From here\n\n" + SEPARATOR + MAIL
    (tmp_path / "Inbox").write_bytes(mbox.replace(b"\n", ending))
    expected = [MAIL + b"\nFrom Monday on\nFrom here\n", MAIL]
    assert list(read_archive(tmp_path / "Inbox")) == [mail.replace(b"\n", ending) for mail in expected]


def test_an_mbox_whose_lines_end_in_cr_alone_gives_its_mails(tmp_path):
    mail = MAIL + "Grüße\n".encode()
    (tmp_path / "a.mbox").write_bytes((SEPARATOR + mail + b"\n" + SEPARATOR + MAIL).replace(b"\n", b"\r"))
    assert list(read_archive(tmp_path / "a.mbox")) == [mail, MAIL]


def test_an_empty_file_holds_no_mail(tmp_path):
    (tmp_path / "Drafts.mbox").touch()
    (tmp_path / "Inbox.mbox").write_bytes(SEPARATOR + MAIL)
    assert list(read_archive(tmp_path)) == [MAIL]
    assert list(read_archive(tmp_path / "Drafts.mbox")) == []


def test_a_folder_gives_its_mail_files_at_any_depth(tmp_path):
    (tmp_path / "cur").mkdir()
    for name in ("a.EML", "b.eml", "._b.eml", "cur/1", "notes.txt"):
        (tmp_path / name).write_bytes(MAIL + name.encode())
    assert [raw.removeprefix(MAIL) for raw in read_archive(tmp_path)] == [b"a.EML", b"b.eml", b"cur/1"]


def test_an_oversized_mail_is_named_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "LARGEST_MAIL", 10_000)
    (tmp_path / "a.mbox").write_bytes(SEPARATOR + MAIL + (b"x" * 999 + b"\n") * 10_000 + SEPARATOR + MAIL)
    tracemalloc.start()
    large, small = read_archive(tmp_path / "a.mbox")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert ("the limit is" in parse_mail(large).unreadable, small) == (True, MAIL)
    assert peak < 2_000_000


@pytest.mark.parametrize(("name", "cause"), [("a.pst", "convert .pst"), ("none", "cannot be read"), ("", "holds no")])
def test_what_is_no_mail_is_refused(tmp_path, name, cause):
    (tmp_path / "a.pst").write_bytes(b"!BDN\0\0")
    with pytest.raises(InvalidInput, match=cause):
        list(read_archive(tmp_path / name))


def test_a_folder_gives_the_mboxes_that_thunderbird_saves_with_no_ending(tmp_path):
    for name in ("Inbox", "Sent"):
        (tmp_path / name).write_bytes(b"From - Thu Jan  1 09:00:00 2026\n" + MAIL + name.encode())
        (tmp_path / f"{name}.msf").write_bytes(b"// <!-- <mdb:mork:z v='1.4'/> -->")
    assert list(read_archive(tmp_path)) == [MAIL + b"Inbox", MAIL + b"Sent"]
