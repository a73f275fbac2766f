import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from ticket_agent.settings import Settings
from web import channels, health, intake
from web.api import autonomy, backtests, categories, custody, events, history, recalls, tickets, tools
from web.console.routes import install_console
from web.errors import install_error_handlers
from web.guards import Guards
from web.services import AppServices


@asynccontextmanager
async def _watched(app: FastAPI) -> AsyncIterator[None]:
    watching = asyncio.create_task(app.state.services.watch.run())
    yield
    watching.cancel()
    await asyncio.wait([watching])


def create_app(settings: Settings) -> FastAPI:
    app = FastAPIOffline(
        title="ticket-agent",
        version=version("ticket-agent"),
        lifespan=_watched,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.services = AppServices(settings)
    app.add_middleware(Guards)
    install_error_handlers(app)
    for module in (
        intake,
        channels,
        tickets,
        events,
        tools,
        history,
        categories,
        autonomy,
        backtests,
        recalls,
        custody,
        health,
    ):
        app.include_router(module.router)
    app.include_router(recalls.reruns)
    install_console(app)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return app
