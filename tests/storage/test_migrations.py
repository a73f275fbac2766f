from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from ticket_agent.base.errors import Refusal
from ticket_agent.storage.database import Database
from ticket_agent.storage.migrations import is_own_table, migrate, model_metadata

# Alembic's comparison passes over check constraints and the conditions of partial indexes.
RULES = text("""
    SELECT conrelid::regclass || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'public'::regnamespace AND conrelid::regclass::text !~ '^(checkpoint|alembic)'
    UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename !~ '^(checkpoint|alembic)'
""")


@pytest.fixture
def empty(servers, tmp_path):
    with servers.fresh_settings(tmp_path, migrated=False) as settings:
        database = Database(settings)
        yield database
        database.close()


def test_models_and_migrations_agree(database, empty):
    model_metadata().create_all(empty.engine)
    with database.engine.connect() as migrated, empty.engine.connect() as modelled:
        context = MigrationContext.configure(
            migrated, opts={"include_name": is_own_table, "compare_server_default": True}
        )
        assert compare_metadata(context, model_metadata()) == []
        assert set(migrated.scalars(RULES)) == set(modelled.scalars(RULES))


def test_several_processes_can_migrate_at_once(empty):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(migrate, [empty] * 3))
    with empty.reading() as session:
        assert session.scalar(text("SELECT count(*) FROM installation")) == 1


def test_a_database_from_a_newer_release_is_refused(database):
    with database.transaction() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Refusal, match="newer ticket-agent"):
        migrate(database)
