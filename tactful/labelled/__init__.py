"""This package reads files of labelled comments, in the forms in which people really save them.

`read` returns a whole file as a `Labelled`, and a `Reading` streams one in bounded memory.
"""

from tactful.labelled.reader import Labelled, Reading, read

__all__ = ["Labelled", "Reading", "read"]
