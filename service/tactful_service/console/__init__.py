"""The moderators' web console. Pages only read; every change goes through the JSON API."""

from tactful_service.console.pages import install

__all__ = ["install"]
