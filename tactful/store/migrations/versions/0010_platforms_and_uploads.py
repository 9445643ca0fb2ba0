"""Platforms' secrets, warnings about a site's calls, and files that are uploaded for import."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def _always(name: str, kind: Any, key: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, primary_key=key)


def upgrade() -> None:
    op.create_table(
        "platforms",
        _always("community", sa.Text, key=True),
        _always("platform", sa.Text, key=True),
        _always("settings", sa.JSON),
    )
    op.create_table(
        "own_reviews",
        _always("community", sa.Text, key=True),
        _always("reviewable", sa.BigInteger, key=True),
        _always("version", sa.BigInteger, key=True),
    )
    op.create_table(
        "site_warnings",
        _always("community", sa.Text, key=True),
        _always("kind", sa.Text, key=True),
        _always("message", sa.Text),
        _always("seen_at", sa.Double),
    )
    op.create_table(
        "uploads",
        _always("id", sa.Text, key=True),
        _always("community", sa.Text),
        _always("name", sa.Text),
        _always("created_at", sa.Double),
        _always("updated_at", sa.Double),
        _always("state", sa.Text),
        sa.Column("task", sa.Text),
        _always("options", sa.JSON),
        _always("progress", sa.Double),
        sa.Column("error", sa.Text),
        sa.Column("preview", sa.JSON),
        sa.Column("counts", sa.JSON),
        sa.Column("report", sa.Text),
    )
    op.create_table(
        "upload_parts",
        _always("upload", sa.Text, key=True),
        _always("number", sa.Integer, key=True),
        _always("community", sa.Text),
        _always("data", sa.LargeBinary),
    )
