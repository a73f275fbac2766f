import time


def wait_for(condition, seconds=60, explain=lambda: ""):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s. {explain()}"
        time.sleep(0.05)
    return result
