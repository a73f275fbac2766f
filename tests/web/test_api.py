import pytest

from tests.support.shop import REFUND, SHIPPING


def test_tickets_are_listed_by_status_in_pages(desk):
    waiting = [desk.write(REFUND) for _ in range(5)]
    desk.ask(SHIPPING)
    first = desk.read("/tickets?status=review&limit=3")
    second = desk.read(first["next"].removeprefix("/api/v1"))
    assert ([ticket["id"] for ticket in first["items"] + second["items"]], second["next"]) == (waiting, None)
    assert len(desk.tickets()) == 6


def test_errors_are_json_that_names_the_cause(desk):
    ticket = desk.ask(REFUND)
    decision, good = f"/tickets/{ticket}/decision", {"revision": desk.ticket(ticket)["revision"], "action": "approve"}
    for method, path, body, status, cause in [
        ("GET", "/tickets/nonsense", None, 404, "no such ticket"),
        ("GET", "/tickets?status=lost", None, 422, "status"),
        ("POST", decision, good | {"revision": 10**30}, 409, "stale"),
        ("POST", decision, good | {"action": "send"}, 422, "action"),
        ("POST", decision, good | {"txet": "Edited"}, 422, "txet"),
        ("POST", decision, good | {"text": " \0"}, 422, "empty"),
        ("POST", decision, good | {"category": "a\0"}, 422, "no category"),
        ("POST", decision, good | {"action": "redraft", "articles": ["lost"]}, 422, "no published article"),
        ("POST", decision, good | {"text": "a" * 2**20}, 413, "limit"),
        ("PUT", "/categories/lost/policy", {"policy": "auto"}, 404, "no category"),
    ]:
        answer = desk.call(method, path, body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
    assert desk.status(ticket) == "review"


@pytest.mark.parametrize("body", [b"{", b"[" * 100_000, b'{"revision": 2, "action": "\\ud83d", "\\ud83d": 1}', b"\xff"])
def test_a_malformed_decision_is_refused(desk_with, body):
    desk = desk_with(shop=False)
    headers = desk.auth | {"content-type": "application/json"}
    assert (
        desk.http.post(f"/api/v1/tickets/{desk.ask('Hi')}/decision", content=body, headers=headers).status_code == 422
    )


def test_the_api_reference_is_complete_and_loads_nothing_from_elsewhere(desk_with):
    http = desk_with(shop=False).http
    paths = http.get("/openapi.json").json()["paths"]
    body = paths["/webhooks/tickets"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert set(body["required"]) == {"customer", "text"}
    assert "/api/v1/tickets/{ticket_id}/decision" in paths
    assert "https://" not in http.get("/docs").text


def test_readiness_needs_a_worker(desk_with):
    http = desk_with(shop=False).http
    assert (http.get("/healthz").status_code, http.get("/readyz").status_code) == (200, 503)
