"""Making Python's garbage collector run less often in long-lived processes."""

import gc

# Hundreds of runs each hold thousands of objects for a second, and a full collection delays a page by 70 ms. Few of
# those objects are garbage, so collecting at Python's default threshold is wasted work.
YOUNG_OBJECTS = 200_000


def tune_garbage_collector() -> None:
    """Call this once the libraries are loaded. Their objects are never garbage, so collections can skip them."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
