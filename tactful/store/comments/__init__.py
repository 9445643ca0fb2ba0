"""This package stores decisions, and what moderators and the site are shown of them."""
