"""Engines whose connections fail when Postgres goes silent, instead of waiting for it for ever."""

from typing import Any

import psycopg
from sqlalchemy import Engine, create_engine, event, exc, make_url
from sqlalchemy.engine import ExceptionContext

APPLICATION = "ticket-agent"
# These settings notice a vanished host in 20 s. The system's defaults take two hours.
_KEEP_ALIVE = {"keepalives_idle": 5, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 20_000}


class _Connection(psycopg.Connection[Any]):
    """Gives up when an answer takes too long, as with a frozen server or a proxy that passes nothing on."""

    answer_seconds: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.answer_seconds)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError("Postgres did not answer in time.") from None


def open_engine(url: str, answer_seconds: float | None, **options: Any) -> Engine:
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 5, "application_name": APPLICATION, **_KEEP_ALIVE},
        pool_timeout=10,
        # Errors are logged, and a statement's parameters may hold customers' text.
        hide_parameters=True,
        **options,
    )

    def connect(_dialect: object, _record: object, arguments: list[Any], parameters: dict[str, Any]) -> _Connection:
        connection = _Connection.connect(*arguments, **parameters)
        connection.answer_seconds = answer_seconds
        # A frozen process must not keep its row locks.
        connection.execute("SET idle_in_transaction_session_timeout = '20s'")
        connection.commit()
        return connection

    event.listen(engine, "do_connect", connect)
    event.listen(engine, "handle_error", _as_outage)
    return engine


def _as_outage(context: ExceptionContext) -> None:
    """Turns the end of an idle transaction into an outage. Postgres reports it as a fault of the next statement."""
    error = context.original_exception
    if isinstance(error, psycopg.errors.IdleInTransactionSessionTimeout):
        raise exc.OperationalError(None, None, error, connection_invalidated=True)
