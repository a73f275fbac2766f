"""A small client for version 2 of Chroma's HTTP API.

The official `chromadb` client is not used, for three reasons. It has no timeout, not even in its constructor, so a
Chroma that hangs would block every search. It runs whichever embedding function a collection names, although the server
has no authentication. And importing it costs each worker a second and about 60 MB.
"""

from contextlib import suppress
from itertools import batched
from typing import Any

import orjson
import urllib3

from ticket_agent.base.text.encoder import Vectors

SEARCH_SECONDS = 2
WRITE_SECONDS = 30
# Chroma takes at most 5,461 records a call.
PAGE = 5000


class ChromaError(Exception):
    pass


class NoSuchCollection(ChromaError):
    pass


class Chroma:
    """Most methods take the collection id that `find` or `create` returns. The id is void once Chroma is wiped."""

    def __init__(self, url: str) -> None:
        self._collections = f"{url.rstrip('/')}/api/v2/tenants/default_tenant/databases/default_database/collections"
        self._http = urllib3.PoolManager(maxsize=8, retries=False, headers={"Content-Type": "application/json"})

    def find(self, name: str) -> str:
        return str(self._call(f"/{name}")["id"])

    def create(self, name: str) -> str:
        configuration = {"hnsw": {"space": "cosine"}}
        return str(self._call("", {"name": name, "configuration": configuration, "get_or_create": True})["id"])

    def count(self, collection: str) -> int:
        return int(self._call(f"/{collection}/count"))

    def all_ids(self, collection: str) -> set[str]:
        ids: list[str] = []
        while page := self._call(
            f"/{collection}/get", {"include": [], "limit": 10 * PAGE, "offset": len(ids)}, WRITE_SECONDS
        )["ids"]:
            ids += page
        return set(ids)

    def has_all(self, collection: str, ids: list[str]) -> bool:
        pages = batched(ids, PAGE, strict=False)
        return all(len(self._call(f"/{collection}/get", {"ids": p, "include": []})["ids"]) == len(p) for p in pages)

    def nearest(self, collection: str, vectors: Vectors, count: int) -> list[list[str]]:
        query = {"query_embeddings": vectors, "n_results": count, "include": []}
        return list(self._call(f"/{collection}/query", query)["ids"])

    def add(self, collection: str, ids: list[str], vectors: Vectors) -> None:
        # Add a few records at a time, because searches of the collection wait for each call.
        for at in range(0, len(ids), 250):
            records = {"ids": ids[at : at + 250], "embeddings": vectors[at : at + 250]}
            self._call(f"/{collection}/add", records, WRITE_SECONDS)

    def delete(self, collection: str, ids: list[str]) -> None:
        for page in batched(ids, PAGE, strict=False):
            self._call(f"/{collection}/delete", {"ids": page}, WRITE_SECONDS)

    def drop(self, name: str) -> None:
        with suppress(NoSuchCollection):
            self._call(f"/{name}", seconds=WRITE_SECONDS, method="DELETE")

    def _call(
        self, path: str, body: dict[str, Any] | None = None, seconds: float | None = None, method: str = "GET"
    ) -> Any:
        method, sent = ("POST", orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)) if body else (method, None)
        timeout = urllib3.Timeout(connect=SEARCH_SECONDS, read=seconds or SEARCH_SECONDS)
        try:
            answer = self._http.request(method, self._collections + path, body=sent, timeout=timeout)
            if answer.status < 300:
                return orjson.loads(answer.data)
        except (urllib3.exceptions.HTTPError, orjson.JSONDecodeError) as error:
            raise ChromaError(f"Chroma did not answer ({type(error).__name__}).") from None
        kind = NoSuchCollection if answer.status == 404 else ChromaError
        raise kind(f"Chroma answered {answer.status}: {answer.data[:200].decode(errors='replace')}")
