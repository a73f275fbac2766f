from tests.support.fixtures import desk, desk_with, model, receiver  # noqa: F401
