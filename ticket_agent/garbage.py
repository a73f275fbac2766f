import gc
import threading
import time

# Hundreds of runs each hold thousands of objects for a second, and a full collection stops a page for 70 ms.
# Little of it is garbage, so collecting at the default of 700 is wasted.
YOUNG_OBJECTS = 200_000
# The collector counts objects, not bytes, and a cycle of a few can hold a replaced snapshot of all the articles.
FULL_COLLECTION_SECONDS = 20


def collect_seldom() -> None:
    """For a process that has loaded its libraries, whose objects are never garbage."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    threading.Thread(target=_collect_by_the_clock, name="garbage", daemon=True).start()


def _collect_by_the_clock() -> None:
    while True:
        time.sleep(FULL_COLLECTION_SECONDS)
        gc.collect()
