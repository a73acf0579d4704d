"""Each of these tests compiles the library anew, so only `tools/dev test builds` runs them."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
