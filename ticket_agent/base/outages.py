"""Recognising the errors that mean that Postgres cannot be reached."""

import psycopg
from sqlalchemy import exc

# These errors are no fault of the work that meets them. The checkpoint saver raises psycopg's error unwrapped.
DATABASE_UNREACHABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, psycopg.OperationalError)
