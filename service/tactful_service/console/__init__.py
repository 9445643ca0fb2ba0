"""The moderators' console. Pages only read: changes go through the JSON API."""

from tactful_service.console.pages import install
from tactful_service.console.rendering import refusal

__all__ = ["install", "refusal"]
