"""Timing requests by route, and knowing which routes were left out."""

import time
from collections import defaultdict

import numpy as np
from starlette.routing import compile_path

from web.routes import CONSOLE


class Stopwatch:
    """Stands in for an httpx client. A time is from the request's start to the last byte of its answer."""

    def __init__(self, http):
        self._http, self.times = http, defaultdict(list)
        documented = http.get("/openapi.json").json()["paths"]
        api = [(method.upper(), path) for path, methods in documented.items() for method in methods]
        console = [(min(route.methods), route.path) for router in CONSOLE for route in router.routes]
        self._routes = [(method, path, compile_path(path)[0]) for method, path in (*api, *console)]
        self._owed = {f"{method} {path}" for method, path, _ in self._routes}

    def request(self, method, url, *, variant="", **options):
        started = time.perf_counter()
        answer = self._http.request(method, url, **options)
        seconds = time.perf_counter() - started
        assert answer.status_code < 400, f"{method} {url}: {answer.status_code} {answer.text[:300]}"
        path = next(path for verb, path, shape in self._routes if verb == method and shape.match(answer.url.path))
        self._owed.discard(name := f"{method} {path}")
        self.times[f"{name} {variant}".strip()].append(seconds * 1000)
        return answer

    def post(self, url, **options):
        return self.request("POST", url, **options)

    def p95(self):
        """The first request of each kind is left out: it compiles a template or loads a library."""
        assert not self._owed, f"These were not timed: {sorted(self._owed)}"
        return {name: float(np.percentile(times[1:] or times, 95)) for name, times in self.times.items()}
