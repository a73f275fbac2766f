import re

import pytest
from typer.testing import CliRunner

from tests.support.cli import run_cli
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.settings import Settings
from ticket_agent.cli.main import app
from ticket_agent.operations.stack.environment import settings_variables
from ticket_agent.storage import audit

ARTICLES = (
    "id,title,Reply\npassword,Resetting a [bold]password,Choose Forgot password.\nparking,Parking,Use the garage.\n"
)


def run(settings, *arguments):
    return (
        CliRunner()
        .invoke(app, list(map(str, arguments)), env=settings_variables(settings), catch_exceptions=False)
        .output
    )


def test_articles_are_imported_changed_searched_and_withdrawn(settings, write):
    def load(table, *options):
        return run(settings, "kb", "import", write("kb.csv", table), "--column", "body=Reply", *options)

    assert "no articles yet" in run(settings, "kb", "list")
    assert "Imported: 2 new, 0 changed" in load(ARTICLES)
    edited = ARTICLES.replace("garage", "yard")
    assert "Would overwrite (earlier versions are kept):\n  parking, version 2: text" in load(edited, "--dry-run")
    assert "0 new, 1 changed, 1 unchanged" in load(edited)
    assert "password v1: Resetting a [bold]password" in run(settings, "kb", "search", "I forgot my password")
    run(settings, "kb", "withdraw", "password")
    assert run(settings, "kb", "search", "I forgot my password") == "No published article fits.\n"
    assert re.search(r"parking +v2 +published.*\npassword +v2 +withdrawn", run(settings, "kb", "list"))


def test_eval_needs_no_servers_and_always_writes_the_best_guess(tmp_path, write):
    articles, out = write("kb.csv", ARTICLES), tmp_path / "out.csv"
    queries = write("q.csv", "text,article\nI forgot my password,password\nI forgot \x1b[2J it,parking\nQuasars?,\n")
    command = ["eval", "retrieval", articles, queries, "--column", "body=Reply", "--predictions"]

    output = run(Settings(home=tmp_path), *command, out)

    assert re.search(r"Right article first +50\.0%", output)
    assert re.search(r"left unmatched +100\.0%", output)
    assert "got password, expected parking" in output
    assert "\x1b" not in output
    assert re.fullmatch(r"article\npassword\npassword\n(password|parking)\n", out.read_text())
    with pytest.raises(InvalidInput, match="would overwrite"):
        run(Settings(home=tmp_path), *command, queries)


def test_a_bad_file_ends_the_real_command_with_one_line(tmp_path, write):
    result = run_cli(Settings(home=tmp_path), "eval", "retrieval", write("kb.csv", ARTICLES), "absent.csv")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "--column body=HEADING" in result.stderr


def test_imports_and_withdrawals_are_in_the_audit_log(settings, database, write):
    one, many = write("one.csv", "title,body\nPay,By card."), "".join(f"Room {n},Beds.\n" for n in range(21))
    run(settings, "kb", "import", one, "--dry-run")
    run(settings, "kb", "import", one)
    run(settings, "kb", "withdraw", "pay")
    run(settings, "kb", "import", write("many.csv", f"title,body\n{many}"))

    with database.transaction() as session:
        log = audit.read_log(session, about="", actor="command line", before=0, limit=9)
        assert [(event.kind, event.detail) for event, _ in reversed(log)] == [
            ("article_saved", {"article": "pay", "version": 1, "status": "published"}),
            ("article_saved", {"article": "pay", "version": 2, "status": "withdrawn"}),
            ("articles_imported", {"count": 21}),
        ]
    assert run(settings, "kb", "prune") == "No other encoder has vectors.\n"
