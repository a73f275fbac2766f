"""Recognising the errors that mean that Postgres cannot be reached."""

import psycopg
from sqlalchemy import exc

# These say nothing against the work that met them. The checkpoint saver raises the driver's own.
DATABASE_UNREACHABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, psycopg.OperationalError)
