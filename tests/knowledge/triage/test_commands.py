import csv

from tests.support.cli import run_cli
from ticket_agent.base.settings import Settings
from ticket_agent.knowledge.triage.classifier import Prediction
from ticket_agent.knowledge.triage.evaluation import ScoredRow, accuracy, at_threshold, coverage
from ticket_agent.knowledge.triage.examples import LabelledRow

TRAIN = "text,category\nWhere is my parcel?,shipping\nIs delivery free?,shipping\nI want my money back,refunds\n"


def test_eval_scores_without_servers_and_predicts_every_row(tmp_path):
    train, test, out = (tmp_path / name for name in ("train.csv", "test.csv", "out.csv"))
    train.write_text(TRAIN)
    test.write_text("text,category\nWhere is my parcel?,SHIPPING\nRefund me \x1b[2J,shipping\nWho was Plato?,\n,tax\n")
    home = tmp_path / "home"
    result = run_cli(Settings(home=home), "eval", "triage", train, test, "--predictions", out)
    assert "Accuracy on rows in scope: 33.3%" in result.stdout, result.stderr
    assert "SHIPPING taken for refunds" in result.stdout
    assert "flatter the scores: 1" in result.stdout
    assert "\x1b" not in result.stdout
    first, second, third, empty = csv.DictReader(out.read_text().splitlines())
    assert (first["category"], second["category"]) == ("shipping", "refunds")
    assert third["category"] in ("shipping", "refunds")
    assert float(third["confidence"]) < 0.5 < float(first["confidence"])
    assert float(empty["confidence"]) == 0
    assert not home.exists()


def test_eval_will_not_write_over_its_input(tmp_path):
    train = tmp_path / "train.csv"
    train.write_text(TRAIN)
    result = run_cli(Settings(home=tmp_path), "eval", "triage", train, train, "--predictions", train)
    assert "would overwrite" in result.stderr
    assert train.read_text() == TRAIN


def test_categories_and_examples_are_imported_and_listed(settings, tmp_path):
    (tmp_path / "categories.csv").write_text("Name;Priority\nShipping;high\n")
    (tmp_path / "examples.csv").write_text(TRAIN.replace("text,", "Customer wrote,"))
    assert "1 added" in run_cli(settings, "categories", "import", tmp_path / "categories.csv").stdout
    imported = run_cli(settings, "examples", "import", tmp_path / "examples.csv", "--column", "text=Customer wrote")
    assert "3 added" in imported.stdout, imported.stderr
    listed = [line.split() for line in run_cli(settings, "categories", "list").stdout.splitlines()]
    assert ["review", "high", "2", "Shipping"] in listed


def test_coverage_counts_out_of_scope_as_wrong_and_never_splits_a_tie():
    cases = [("a", 0.9), ("a", 0.8), ("", 0.8), ("a", 0.5), ("b", 0.1)]
    outcomes = [ScoredRow(LabelledRow("", "", "", right), Prediction("a", sure, ["a"])) for right, sure in cases]
    assert accuracy(outcomes) == 0.75
    assert coverage(outcomes, 0) == (0.2, 0.9)
    assert coverage(outcomes, 0.25) == (0.8, 0.5)
    assert at_threshold(outcomes, 0.8) == (0.6, 1 / 3)
