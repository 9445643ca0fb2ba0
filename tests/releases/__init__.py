"""What each release promised: a store that it made, and its public surface.

Before a release, record it with `.venv/bin/python -m tests.releases`. The folder of an earlier
release never changes.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
RELEASES = sorted(path.parent for path in FOLDER.glob("*/store.db"))
