"""The tables. A change here needs a migration; a test compares the two."""

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)

# Times are seconds since the Unix epoch.


def _rewards() -> list[sa.Column[float]]:
    names = ("published_ok", "published_toxic", "withheld")
    return [sa.Column(name, sa.Double, nullable=False) for name in names]


secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

communities = sa.Table(
    "communities",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("created_at", sa.Double, nullable=False),
    *_rewards(),
    # The head. Version 0 is the prior of any policy: it has no snapshot and no fingerprint.
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("feedback_seen", sa.BigInteger, nullable=False),
    sa.Column("trained_at", sa.Double, nullable=False),
    sa.Column("fingerprint", sa.Text),
    # A rebuild that is owed: when it is due, and the fingerprint of the worker that should do it.
    sa.Column("rebuild_at", sa.Double),
    sa.Column("rebuild_for", sa.Text),
    # The tuning whose encoder the head was built on, and the one that a rebuild will use.
    # Null: the prior's encoder.
    sa.Column("tuning", sa.Text),
    sa.Column("next_tuning", sa.Text),
    sa.Column("tunes_encoder", sa.Boolean, nullable=False, server_default=sa.false()),
)

decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("community", sa.Text, sa.ForeignKey("communities.name"), nullable=False),
    sa.Column("external_id", sa.Text),
    sa.Column("author", sa.Text),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("text_hash", sa.LargeBinary, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("risk", sa.Double, nullable=False),
    sa.Column("uncertainty", sa.Double, nullable=False),
    sa.Column("propensity", sa.Double),
    sa.Column("explored", sa.Boolean, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("policy", sa.Text, nullable=False),
    sa.Column("model_version", sa.BigInteger, nullable=False),
    *_rewards(),
    sa.Column("trace", sa.LargeBinary, nullable=False),
    sa.Column("fingerprint", sa.Text, nullable=False),  # of the policy that made the trace
    sa.UniqueConstraint("community", "external_id", "text_hash"),
)

feedback = sa.Table(
    "feedback",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("decision_id", sa.Text, sa.ForeignKey("decisions.id"), nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),  # from 1; each replaces the one before
    sa.Column("community", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),  # label or reward
    sa.Column("toxic", sa.Boolean),  # null: the reward of a withheld comment
    sa.Column("reward", sa.Double, nullable=False),
    # The trainer writes these three. The rest of a row never changes.
    sa.Column("batch", sa.BigInteger),  # the version that took it in
    sa.Column("term", sa.Double),  # what the policy needs to take it out again
    sa.Column("term_clock", sa.Double),
    sa.UniqueConstraint("decision_id", "revision"),
    sa.Index("ix_feedback_batch", "community", "batch", "id"),
    sa.Index(
        "ix_feedback_untrained",
        "community",
        "id",
        sqlite_where=sa.text("batch IS NULL"),
        postgresql_where=sa.text("batch IS NULL"),
    ),
)

snapshots = sa.Table(
    "snapshots",
    metadata,
    sa.Column("community", sa.Text, sa.ForeignKey("communities.name"), primary_key=True),
    sa.Column("version", sa.BigInteger, primary_key=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("checksum", sa.Text, nullable=False),
    sa.Column("weights", sa.LargeBinary, nullable=False),  # empty where they are in a file
    sa.Column("file", sa.Text),
)

tunings = sa.Table(
    "tunings",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("open", sa.Boolean, unique=True),  # true or null, so that only one is under way
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Column("owner", sa.Text),  # of the trainer at work on it
    sa.Column("fingerprint", sa.Text),  # of that trainer's policy
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("labels", sa.Integer, nullable=False),
    sa.Column("detail", sa.Text),
    sa.Column("checks", sa.JSON),
    sa.Column("checksum", sa.Text),
    sa.Column("weights", sa.LargeBinary),
)

# The labels that a tuning learned from. No foreign key: an erased decision must show as missing.
tuning_labels = sa.Table(
    "tuning_labels",
    metadata,
    sa.Column("tuning", sa.Text, sa.ForeignKey("tunings.id"), primary_key=True),
    sa.Column("decision_id", sa.Text, primary_key=True),
    sa.Column("toxic", sa.Boolean, nullable=False),
)
