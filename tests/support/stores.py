"""Looking for a marker wherever the database could hold it."""

from sqlalchemy import text


def tables_holding(database, marker):
    """In any letter case, as text or as bytes."""
    found = set()
    with database.reading() as session:
        for table in session.scalars(text("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")).all():
            for row in session.execute(text(f'SELECT * FROM "{table}"')):
                values = (value if isinstance(value, bytes) else str(value).encode() for value in row)
                if any(marker.lower().encode() in value.lower() for value in values):
                    found.add(table)
    return found
