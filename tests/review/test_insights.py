from tests.assistant.autonomy.test_in_the_product import allow, certify, earn
from tests.support.console import Console
from tests.support.shop import REFUND, SHIPPING, UNANSWERABLE
from ticket_agent.review.autonomy import Certifier
from ticket_agent.review.deadlines import enforce_deadlines
from ticket_agent.review.insights.figures import period_start, read_figures
from ticket_agent.review.insights.gaps import GapFinder, gap_members, list_gaps, propose_article


def test_the_figures_count_what_happened(desk_with, model):
    desk = desk_with(model=model, model_input_price=2, model_output_price=10)
    desk.ask(SHIPPING), desk.ask(SHIPPING, "c"), desk.ask(REFUND, "c")
    approved, corrected, old = desk.ask(REFUND), desk.ask(REFUND), desk.ask(SHIPPING)
    desk.sql("UPDATE tickets SET due_at = now() WHERE id = :id", id=corrected)
    desk.sql("UPDATE tickets SET created_at = now() - interval '8 days' WHERE id = :id", id=old)
    enforce_deadlines(desk.database, desk.settings)
    desk.decide(approved), desk.decide(corrected, text="No.", reworded=False)
    desk.work()
    Certifier(desk.database, desk.settings, desk.encoder.name).renew()
    with desk.database.reading() as session:
        figures = read_figures(session, desk.settings, 7)
    assert [figures.total(name) for name in ("tickets", "automated", "late", "reopened")] == [4, 1, 1, 1]
    assert figures.categories == [("refunds", 2, 1, 0, 1, 0, 0)]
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
        gaps = list_gaps(session, period_start(session, 7))
        members = gap_members(session, gaps[0].id, period_start(session, 7))
        proposal = propose_article(members)
    assert [gap.tickets for gap in gaps] == [3, 2, 1, 1]
    assert proposal["title"] in engraving
    assert proposal["text"] == (
        "We engrave any knife for $10 within 30 days. Ms [removed], order [removed] goes to [removed]. "
        "I will call [removed] or write to [removed]."
    )
    # A link from before the last regrouping names the gap by another of its reviews, and must still work.
    assert "We engrave any knife" in console.get(f"/insights/gaps/{members[-1][0].id}").text
    form = {"gap": members[-1][0].id, "title": proposal["title"], "status": "published"}
    assert console.post("/articles/edit", **form, text=proposal["text"]).status_code == 422
    console.do("/articles/edit", **form, text="We engrave any knife for $10.")
    assert desk.ticket(desk.ask(engraving[1]))["draft"]["text"] == "We engrave any knife for $10."
    assert "engrav" not in console.get("/insights").text


def gaps_shown(desk, days=30):
    GapFinder(desk.database, desk.encoder).regroup()
    with desk.database.reading() as session:
        return list_gaps(session, period_start(session, days))


def test_a_gap_is_covered_only_while_its_article_is_published(desk, console):
    desk.ask(UNANSWERABLE)
    [gap] = gaps_shown(desk)
    article = {"title": "Moons", "text": "Saturn has the most."}
    console.do("/articles/edit", gap=gap.id, status="draft", **article)
    assert [(one.tickets, one.article) for one in gaps_shown(desk)] == [(1, "moons")]
    assert "Article not published" in console.get("/insights").text
    assert "/articles/edit?id=moons" in console.get(f"/insights/gaps/{gap.id}").text
    console.do("/articles/edit", id="moons", status="published", **article)
    assert gaps_shown(desk) == []
    console.do("/articles/edit", id="moons", status="withdrawn", **article)
    assert len(gaps_shown(desk)) == 1


def test_gaps_count_the_tickets_of_the_period(desk, console):
    old = [desk.ask(UNANSWERABLE), desk.ask("Are you hiring photographers?")]
    desk.ask(UNANSWERABLE, "c"), desk.ask(UNANSWERABLE, "c")
    desk.sql("UPDATE reviews SET created_at = now() - interval '20 days' WHERE ticket_id::text = ANY(:old)", old=old)
    assert [[gap.tickets for gap in gaps_shown(desk, days)] for days in (7, 30)] == [[1], [2, 1]]
    assert ["photographers" in console.get("/insights", days=days).text for days in (7, 30)] == [False, True]
    assert old[0] not in console.get(f"/insights/gaps/{gaps_shown(desk, 7)[0].id}", days=7).text

    # A gap takes its id from one of its reviews, and must survive that review's deletion.
    desk.sql("DELETE FROM reviews WHERE id = gap AND question LIKE '%moons%'")
    assert sum("moons" in gap.question for gap in gaps_shown(desk)) == 1


def test_the_periods_audits_survive_a_change_of_model_and_of_categories(desk_with, model, monkeypatch):
    desk = desk_with()
    earn(desk)
    monkeypatch.setattr("ticket_agent.workflow.graph.nodes.random.random", lambda: 0)
    desk.decide(desk.ask(REFUND))
    desk.decide(desk.ask(REFUND), text="No.", reworded=False)
    desk.work()
    desk = desk_with(model=model)
    console = Console(desk)
    assert certify(desk)["reviewed"] == 0
    assert "1 of 2 audits" in console.get("/insights").text
    allow(desk, categories=[])
    assert "1 of 2 audits" in console.get("/insights").text
