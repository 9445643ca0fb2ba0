"""Read files of labelled comments, in the forms in which people really save them.

`read` returns a whole file as a `Labelled`, and a `LabelledFile` streams one in bounded memory.
"""

from tactful.labelled.reader import Labelled, LabelledFile, read

__all__ = ["Labelled", "LabelledFile", "read"]
