import os
import shutil

import pytest


def need_program(name):
    """The path of a program. Without it the test is skipped, except in CI, which must install it."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path
