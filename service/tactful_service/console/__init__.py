"""This package is the moderators' console. Pages only read: changes go through the JSON API."""

from tactful_service.console.pages import install

__all__ = ["install"]
