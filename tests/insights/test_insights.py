from tests.support.console import Console
from tests.support.shop import REFUND, SHIPPING
from ticket_agent.autonomy.certifying import Certifier
from ticket_agent.desk.deadlines import keep_time
from ticket_agent.insights.clustering import GapFinder
from ticket_agent.insights.figures import read_figures
from ticket_agent.insights.gaps import list_gaps, members_of, propose_article


def test_the_figures_count_what_happened(desk_with, model):
    desk = desk_with(model=model, model_input_price=2, model_output_price=10)
    desk.ask(SHIPPING), desk.ask(SHIPPING, "c"), desk.ask(REFUND, "c")
    approved, corrected, old = desk.ask(REFUND), desk.ask(REFUND), desk.ask(SHIPPING)
    desk.sql("UPDATE tickets SET due_at = now() WHERE id = :id", id=corrected)
    desk.sql("UPDATE tickets SET created_at = now() - interval '8 days' WHERE id = :id", id=old)
    keep_time(desk.database, desk.settings)
    desk.decide(approved), desk.decide(corrected, text="No.", reworded=False)
    desk.work()
    Certifier(desk.database, desk.settings, desk.encoder.name).renew()
    with desk.database.reading() as session:
        figures = read_figures(session, desk.settings, 7)
    assert [figures.total(name) for name in ("tickets", "automated", "late", "reopened")] == [4, 1, 1, 1]
    assert figures.categories == [("refunds", 2, 1, 0, 1, 0)]
    assert (figures.trades[-1].qualifying, figures.trades[-1].error_rate) == (1, 0.5)
    assert 0 < figures.cost == (2 * figures.total("input_tokens") + 10 * figures.total("output_tokens")) / 1e6
    assert 0 < figures.median_first_reply < figures.slow_first_reply
    viewer = Console(desk, role="viewer")
    assert "would qualify" not in viewer.get("/insights").text
    columns = "ticket_id, question, category, draft, unanswerable, setup, score, audit_share, verdict, covered"
    copies = f"SELECT -n, {columns} FROM reviews, generate_series(1, 10) n"
    desk.sql(f"INSERT INTO reviews (asked_revision, {columns}) {copies}")
    assert viewer.get("/insights").text.count("<svg viewBox") == 2


def test_gaps_are_ranked_and_become_an_article_without_personal_details(desk, console):
    engraving = [
        "Can you engrave a name on the knife?",
        "Do you offer engraving on knives?",
        "Is knife engraving possible?",
    ]
    others = ["Are you hiring photographers?", "你们可以开增值税发票吗", "请问能开增值税发票吗", "我想应聘摄影师"]
    ana = {"email": "ana@example.com", "name": "Ana Ruiz"}
    tickets = [desk.ask(text, customer=ana) for text in engraving + others]
    answer = (
        "Hi Ana,\nWe engrave any knife for $10 within 30 days. Ms Ruiz, order WH-31042 goes to 12 Elm Street, Salem. "
        "I will call +1 503-555-0119 or write to ana@example.com.\nBest regards,\nRita"
    )
    desk.decide(tickets[0], text=answer)
    desk.work()
    GapFinder(desk.database, desk.encoder).regroup()
    with desk.database.reading() as session:
        gaps = list_gaps(session)
        members = members_of(session, gaps[0].id)
        proposal = propose_article(members)
    assert [gap.tickets for gap in gaps] == [3, 2, 1, 1]
    assert proposal["title"] in engraving
    assert proposal["text"] == (
        "We engrave any knife for $10 within 30 days. Ms [removed], order [removed] goes to [removed]. "
        "I will call [removed] or write to [removed]."
    )
    # A link from before the last regrouping names another of the gap's tickets.
    assert "We engrave any knife" in console.get(f"/insights/gaps/{members[-1][0].id}").text
    form = {"gap": members[-1][0].id, "title": proposal["title"], "status": "published"}
    assert console.post("/articles/edit", **form, text=proposal["text"]).status_code == 422
    console.do("/articles/edit", **form, text="We engrave any knife for $10.")
    assert desk.ticket(desk.ask(engraving[1]))["draft"]["text"] == "We engrave any knife for $10."
    assert "engrav" not in console.get("/insights").text
