"""Learn a community's own rules from a few removals, apart from what the prior knows of abuse.

    risk = 1 - (1 - abuse) (1 - house)

`cases` keeps the comments to learn from, `subjects` and `words` measure how a comment resembles
the removed ones, and `factor` turns that into a risk. `groups` explains it. The method is ours.
"""
