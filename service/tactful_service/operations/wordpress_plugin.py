"""Pack the WordPress plugin as the zip file that WordPress installs."""

import io
import zipfile
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_IN_THE_WHEEL = _PACKAGE / "wordpress"
_IN_THE_SOURCE = _PACKAGE.parent.parent / "integrations" / "wordpress"


def zipped() -> bytes:
    root = _IN_THE_WHEEL if _IN_THE_WHEEL.is_dir() else _IN_THE_SOURCE
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(root.glob("tactful/**/*.php")):
            archive.write(file, file.relative_to(root))
    return content.getvalue()
