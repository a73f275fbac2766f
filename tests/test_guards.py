from tests.guards import CHECKOUT, GUARDS


def test_the_list_of_guards_still_fits_the_code():
    for guard in GUARDS:
        assert (CHECKOUT / guard.file).read_text().count(guard.code) == 1, guard
        assert guard.test in (CHECKOUT / "tests" / guard.test_file).read_text(), guard
