"""Where the public evaluation sets are. They are no part of this repository; docs/quality.md lists them."""

import os
from pathlib import Path

PUBLIC_DATA = Path(os.environ.get("PUBLIC_DATA") or Path(__file__).resolve().parents[3] / "shared" / "data")
