import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import text

from tests.support.console import Console
from tests.support.shop import REFUND, SHIPPING
from ticket_agent.assistant.rules import add_rule, first_match, lift_block, list_rules, read_senders, unblock
from ticket_agent.base.bundle import bundled
from ticket_agent.base.errors import InvalidInput
from ticket_agent.storage.accounts.roles import COMMAND_LINE
from ticket_agent.storage.database import Database
from ticket_agent.storage.migrations import migrate
from ticket_agent.storage.models.rules import Rule

SENDERS = {
    "a@x.example, b@x.example": ["a@x.example", "b@x.example"],
    "News <News@List.example>": ["news@list.example"],
    "a@x.example;@y.example  a@x.example,": ["a@x.example", "@y.example"],
    "Doe, Jo <jo@x.example>, 王伟 <wei@x.example>，o'neil@x.example": [
        "jo@x.example",
        "wei@x.example",
        "o'neil@x.example",
    ],
    '"boss@corp.example, really" <spam@x.example>': ["spam@x.example"],
    "News @ Shop <news@x.example>": ["news@x.example"],
    "'a+b@x.example' (Ana), mailto:b@x.example.": ["a+b@x.example", "b@x.example"],
}


@pytest.mark.parametrize(
    ("pattern", "subject", "matches"),
    [
        ("SEO", "Delivery to Seoul", False),
        ("SEO", "Museo tickets", False),
        ("SEO", "Re: cheap seo-services!", True),
        ("SEO", "专业SEO优化", True),
        ("SEO", "ＳＥＯ offer", True),
        ("SEO", "❤️S\u200bEO", True),
        ("代开发票", "您好，可代开发票吗", True),
        ("[SPAM]", "[SPAM]Cheap watches", True),
        ("[SPAM]", "Your mail went to spam", False),
        ("out of office", "Out  of\u00a0Office: Ana", True),
        ("out of office", "Out of officers", False),
        ("caf", "Café order", False),
        ("cafe", "Cafe\u0301 order", False),
        ("café", "CAFE\u0301 order", True),
        ("कम", "कमी", False),
        ("реклама", "Антиреклама", False),
        ("100", "Order 1001", False),
        ("SEO", "", False),
    ],
)
def test_a_subject_matches_by_whole_words(pattern, subject, matches):
    assert bool(first_match([Rule(field="subject", pattern=pattern.casefold())], "", subject)) is matches


@pytest.mark.parametrize(("typed", "senders"), SENDERS.items())
def test_senders_are_read_as_mail_programs_write_them(typed, senders):
    assert read_senders(typed) == senders


@pytest.mark.parametrize(
    "typed",
    ["ana", "ana@", "*@x.example", "a@x.example, bob", "bob, a@x.example", "a@, Bo <b@x.example>", "Jo <jo>", ","],
)
def test_what_could_never_match_is_refused(typed):
    with pytest.raises(InvalidInput, match="is not a sender"):
        read_senders(typed)


def test_every_sender_in_a_list_is_closed(desk, console):
    console.do("/settings/rules", field="sender", pattern="a@x.example, News <news@list.example>", action="close")
    tickets = [desk.ask(REFUND, customer={"email": one}) for one in ("a@x.example", "news@list.example", "b@x.example")]
    assert [desk.status(ticket) for ticket in tickets] == ["closed", "closed", "review"]


def test_a_new_rule_leaves_a_follow_up_on_an_answered_ticket_alone(desk, console):
    older = desk.ask(SHIPPING, "c")
    assert desk.status(older) == "answered"
    console.do("/settings/rules", field="sender", pattern="@example.com", action="spam")
    assert (desk.status(desk.ask(REFUND, "c")), desk.status(desk.ask(REFUND))) == ("review", "closed")


def test_a_block_takes_the_address_as_it_is_and_only_new_rules_are_taken_back(desk):
    ticket, actor = desk.write(SHIPPING), Console(desk, "Ben", "reviewer").staff.actor
    with desk.database.transaction() as session:
        added = add_rule(session, actor, "sender", "a@x.example, @gmail.com", "spam", ticket_id=ticket)
        assert [rule.pattern for rule in added] == ["a@x.example, @gmail.com"]
        assert add_rule(session, actor, "sender", added[0].pattern, "spam", ticket_id=ticket) == []
        lift_block(session, actor, ticket)
        assert list_rules(session) == []
        add_rule(session, COMMAND_LINE, "sender", "a@x.example, @x.example", "spam")
        assert [unblock(session, actor.name, "A@x.example") for _ in range(2)] == [True, False]
        assert [rule.pattern for rule in list_rules(session)] == ["@x.example"]


def test_stored_lists_of_senders_are_split_in_their_order(servers, tmp_path):
    stored = [("sender", typed.casefold()) for typed in SENDERS] + [("subject", "a@x.example, hello")]
    with servers.fresh_settings(tmp_path, migrated=False) as settings:
        database, config = Database(settings), Config()
        config.set_main_option("script_location", str(bundled("alembic")))
        with database.engine.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "0011")
            insert = text("INSERT INTO rules (field, pattern, action) VALUES (:field, :pattern, 'spam')")
            connection.execute(insert, [{"field": field, "pattern": pattern} for field, pattern in stored])
        migrate(database)
        with database.reading() as session:
            patterns = [rule.pattern for rule in list_rules(session)]
        database.close()
    assert patterns == [*(sender for senders in SENDERS.values() for sender in senders), "a@x.example, hello"]
