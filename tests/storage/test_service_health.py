from ticket_agent.storage.service_health import HealthLog, read_health


def test_an_outage_keeps_its_start_until_the_service_works_again(database):
    def after(error, **options):
        HealthLog(database).record("email out", error, **options)
        with database.reading() as session:
            return read_health(session)["email out"]

    assert after("No such address", one_message=True).failing_since is None
    start = after("Timed out").failing_since
    assert start is not None
    assert after("No such address", one_message=True).failing_since == start
    again = after("Refused")
    assert (again.failing_since, again.error, again.is_failing) == (start, "Refused", True)
    mended = after(None)
    assert (mended.failing_since, mended.is_failing) == (None, False)
