"""Building the FastAPI app. Its routes are listed in routes.py."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from ticket_agent.base.settings import Settings
from web import routes
from web.base.console_auth import refuse_other_sites
from web.base.errors import install_error_handlers
from web.base.middleware import RequestLimits
from web.base.services import AppServices
from web.channels.intake import body_limits, channel_routers


@asynccontextmanager
async def _run_monitor(app: FastAPI) -> AsyncIterator[None]:
    monitor = asyncio.create_task(app.state.services.monitor.run())
    yield
    monitor.cancel()
    await asyncio.wait([monitor])


def create_app(settings: Settings) -> FastAPI:
    app = FastAPIOffline(
        title="ticket-agent",
        version=version("ticket-agent"),
        lifespan=_run_monitor,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.services = services = AppServices(settings)
    app.add_middleware(RequestLimits, channel_limits=body_limits())
    install_error_handlers(app)
    for router in (*routes.API, *channel_routers(services)):
        app.include_router(router)
    for router in routes.CONSOLE:
        app.include_router(router, dependencies=[Depends(refuse_other_sites)], include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return app
