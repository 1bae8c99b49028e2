"""Speed beside the tools that people would use instead, and growth with size."""

import sys
from pathlib import Path

# Rows share the tests' builders, as `builders.x`.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
