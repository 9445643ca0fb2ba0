"""Files of labelled comments, as people really save them."""

from tactful.labelled.reader import Labelled, Reading, read

__all__ = ["Labelled", "Reading", "read"]
