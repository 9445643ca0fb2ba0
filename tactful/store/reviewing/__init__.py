"""This package stores the moderators' work: the queue, reports, appeals, and its totals."""
