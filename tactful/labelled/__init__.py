"""Files of labelled comments, as people really save them."""

from tactful.labelled.reader import Labelled, read

__all__ = ["Labelled", "read"]
