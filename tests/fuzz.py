"""This script fuzzes the cleaning and the file reader with atheris. Make each finding a test.

.venv/bin/pip install atheris
.venv/bin/python -m tests.fuzz comment|file|sheet CORPUS_FOLDER -max_total_time=300
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tactful"]):
    from tactful import labelled
    from tactful.cleaning import Lexicon, Speller, clean
    from tactful.errors import TactfulError
    from tactful.labelled import packed, workbooks
    from tactful.prior.file import shipped
    from tests.service.test_bombs import sheet as sheet_of
    from tests.service.test_bombs import workbook

SPELLER = Speller(Lexicon.loads(shipped("english").words))
SCRATCH = tempfile.TemporaryDirectory()
FILE = Path(SCRATCH.name) / "input"


def comment(data):
    SPELLER(clean(data.decode(errors="ignore"))).encode()


def file(data):
    if data[:4] not in (b"PAR1", *workbooks.MAGIC):  # those go to another process
        FILE.write_bytes(data)
        with contextlib.suppress(TactfulError):
            comments = labelled.read(FILE)
            assert len(comments.texts) == len(comments.toxic) > 0
            assert b"\0" not in "".join(comments.texts + comments.notes).encode()


def sheet(data):
    workbook(FILE, sheet_of(data))
    with contextlib.suppress(TactfulError):
        "".join(packed.lines("workbook", FILE)).encode()


if __name__ == "__main__":
    target = {each.__name__: each for each in (comment, file, sheet)}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()
