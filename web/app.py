import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from ticket_agent.base.settings import Settings
from web.assistant import autonomy_api, tools_api
from web.base.errors import install_error_handlers
from web.base.middleware import RequestLimits
from web.base.services import AppServices
from web.channels import intake, webhooks
from web.console import install_console
from web.knowledge import categories_api
from web.operations import health, privacy_api
from web.tickets import api, events_api
from web.workflow import backtests_api, history_api, recalls_api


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
    app.add_middleware(RequestLimits)
    install_error_handlers(app)
    for module in (
        intake,
        webhooks,
        api,
        events_api,
        tools_api,
        history_api,
        categories_api,
        autonomy_api,
        backtests_api,
        recalls_api,
        privacy_api,
        health,
    ):
        app.include_router(module.router)
    app.include_router(recalls_api.reruns)
    install_console(app)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return app
