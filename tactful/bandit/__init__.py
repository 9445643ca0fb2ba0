"""The posteriors, policies and rewards. It works on arrays and does no I/O.

Start with `policy` for the interface, `laplace` for the default policy and `posterior` for its
mathematics. `neural` and `igw` hold the policies of the two papers.
"""
