from tests.support.fixtures import console, desk, desk_with, model, receiver  # noqa: F401
