"""Changes that span several tables.

They take their locks in this order: a job's lease, the community, the ids of comments, decisions by
id, authors, tallies, daily counts, and the feed.
"""
