"""What drafts are made from: articles, the search over them, and the triage classifier."""

from collections.abc import Callable

# Long work calls this with the number of items that are done, and the total.
type Progress = Callable[[int, int], None]
