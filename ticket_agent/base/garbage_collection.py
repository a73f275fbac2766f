import gc

# Hundreds of runs each hold thousands of objects for a second, and a full collection stops a page for 70 ms.
# Little of it is garbage, so collecting at the default of 700 is wasted.
YOUNG_OBJECTS = 200_000


def tune_garbage_collector() -> None:
    """For a process that has loaded its libraries, whose objects are never garbage."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
