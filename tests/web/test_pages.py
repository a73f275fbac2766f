"""Every console page renders, and gives its database connection back."""

from typing import get_args

from web.operations.setup import Step
from web.routes import CONSOLE


def test_every_page_without_an_id_renders_and_returns_its_connection(desk, console):
    routes = [route.path for router in CONSOLE for route in router.routes if "GET" in route.methods]
    paths = {path for path in routes if "{" not in path} - {"/articles/choices", "/recalls/new"}
    paths |= {"/articles/choices?form=reply", "/articles?page=1", *(f"/setup/{step}" for step in get_args(Step))}
    assert {path: status for path in paths if (status := console.get(path).status_code) >= 400} == {}
    # This route fails after its first query and never reaches `render`. Leaked connections would empty the pool.
    for _ in range(desk.http.app.state.services.database.engine.pool.size() + 1):
        assert console.get("/backtests/404").status_code == 404
