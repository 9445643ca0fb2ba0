"""Real processes under load and a seeded schedule of faults, and a checker of what is left.

.venv/bin/python -m tests.faults production|pooled|failover|embedded SEED FAULTS
"""
