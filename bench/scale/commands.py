"""Each command, timed as a user runs it. `up`, `web` and `worker` do not end, and `eval` reads no installation."""

import statistics
import time
import uuid
from dataclasses import dataclass, field

from tests.support.cli import run_cli
from tests.support.mails import mail
from tests.support.shop import write_csv
from ticket_agent.base.settings import Settings


@dataclass
class Commands:
    settings: Settings
    seconds: dict = field(default_factory=dict)

    def run(self, name, *arguments, settings=None, times=1, **options):
        took = []
        for _ in range(times):
            started = time.perf_counter()
            ran = run_cli(settings or self.settings, *name.split(), *arguments, timeout=900, **options)
            took.append(time.perf_counter() - started)
            assert ran.returncode == 0, f"{name}: {ran.stdout[-500:]}{ran.stderr[-1500:]}"
        self.seconds[name] = statistics.median(took)
        return ran.stdout


def time_commands(shop, ticket):
    commands, name = Commands(shop.up.settings), uuid.uuid4().hex
    run, folder = commands.run, shop.scratch / name
    folder.mkdir()
    run("--help", times=9)
    for plain in (
        "doctor",
        "migrate",
        "worker --check",
        "kb list",
        "kb prune",
        "categories list",
        "token list",
        "secret reply",
    ):
        run(plain)
    run("shadow", "off")
    shop.hold_sending()
    run("release")
    run("token create", name)
    run("token revoke", name)
    run("user link", shop.value("SELECT min(email) FROM users WHERE active"))

    run("graph", ticket)
    run("history", ticket)
    run("adopt", ticket, run("fork", ticket).split()[1])
    run("chat", input="How do I clean my kettle?\n")
    run("rerun")
    run("backtest run", "--tickets", "100", "--yes")
    for act in ("show", "cancel"):
        run(f"backtest {act}", shop.value("SELECT max(id) FROM backtests"))

    run("kb search", "How do I clean my kettle?")
    run(
        "kb import",
        write_csv(folder / "articles.csv", ["id", "title", "body"], [(name, "Gift cards", "We sell them.")]),
    )
    run("kb withdraw", name)
    run("recall", name, "1", "--yes")
    run("corrections")
    run("categories import", write_csv(folder / "categories.csv", ["name"], [["origin"]]))
    run(
        "examples import", write_csv(folder / "examples.csv", ["text", "category"], [(f"Made where? {name}", "origin")])
    )
    (folder / "past.eml").write_bytes(mail("Hello", f"{name}@example.com"))
    run("mail import", folder / "past.eml")
    run("mail imports")
    run("customer export", folder / "customer.zip", "--email", f"{name}@example.com")
    run("customer erase", "--email", f"{name}@example.com", "--yes")
    run("backup", folder / "backup.zip")
    run("restore", folder / "backup.zip", settings=Settings(home=folder / "restored"))
    return commands.seconds
