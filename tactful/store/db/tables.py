"""The tables. A change here needs a migration; a test compares the two."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)

# Times are seconds since the Unix epoch.

# Those who give feedback without a stored key.
LOCAL, ADMIN, IMPORT, SILENCE = "local", "admin", "import", "silence"
# The labelled decisions that are not filed as precedents yet.
UNINDEXED = "likeness IS NULL AND standing = 'label' AND text != ''"
# The decisions whose site last heard, or said, something else than what stands now.
UNSENT = (
    "meant IS NOT NULL AND NOT superseded AND coalesce(shown, action) != CASE "
    "WHEN standing = 'label' AND verdict THEN 'withhold' "
    "WHEN standing = 'label' THEN 'publish' ELSE action END"
)
HAS_TEXT = "text != ''"


def _rewards() -> list[sa.Column[float]]:
    names = ("published_ok", "published_toxic", "withheld")
    return [sa.Column(name, sa.Double, nullable=False) for name in names]


def _always(name: str, kind: Any, default: object = None, key: bool = False) -> sa.Column[Any]:
    given = None if default is None else sa.text(repr(default))
    return sa.Column(name, kind, nullable=False, server_default=given, primary_key=key)


def _partial(name: str, where: str, *columns: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _where_given(name: str, *columns: str) -> sa.Index:
    return _partial(name, f"{columns[0]} IS NOT NULL", "community", *columns)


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
    # Only `rebuilds` writes these five, and `next_tuning`.
    sa.Column("rebuild_at", sa.Double),  # when a rebuild is due, whatever the model
    sa.Column("rebuild_for", sa.Text),  # the fingerprint of another model that a replica needs
    _always("erasures", sa.BigInteger, 0),  # erased decisions that the model had learned from
    _always("erasures_applied", sa.BigInteger, 0),  # those of them that the head is without
    _always("paused_at", sa.Double, 0),  # when a rebuild last asked training to wait for it
    # The tuning whose encoder the head was built on, and the one that a rebuild will use.
    # Null: the prior's encoder.
    sa.Column("tuning", sa.Text),
    sa.Column("next_tuning", sa.Text),
    sa.Column("tunes_encoder", sa.Boolean, nullable=False, server_default=sa.false()),
    # Its controls.
    sa.Column("exploration", sa.Double),
    sa.Column("risk_ceiling", sa.Double),
    _always("exploring", sa.Boolean, True),
    _always("learning", sa.Boolean, True),
    _always("explore_by_review", sa.Boolean, False),
    _always("shadow", sa.Boolean, False),
    _always("audit_share", sa.Double, 0.02),
    sa.Column("silence_hours", sa.Double),
    sa.Column("retention_days", sa.Double),
    sa.Column("rule", sa.Text),
    _always("edits", sa.BigInteger, 0),  # of the rewards and the controls
    _always("silence_until", sa.Double, 0),  # how far its decisions have been swept
    _always("expired_until", sa.Double, 0),  # not 0 once a retention has applied
    _always("guarded_from", sa.BigInteger, 0),  # the guard looks only at later versions
)

decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("community", sa.Text, sa.ForeignKey("communities.name"), nullable=False),
    sa.Column("external_id", sa.Text),
    sa.Column("author", sa.Text),
    sa.Column("text", sa.Text, nullable=False),  # empty: not stored, or expired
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
    _always("origin", sa.Text, "decide"),
    _always("ground", sa.Text, "risk"),
    sa.Column("rule", sa.Text),
    sa.Column("meant", sa.Text),  # the action but for shadow mode; null where a person decided
    sa.Column("audit_share", sa.Double),  # the chance with which it was drawn for audit, if it was
    sa.Column("audit_order", sa.Double),
    sa.Column("likeness", sa.LargeBinary),  # it goes with the text; empty for a short one
    sa.Column("precedent", sa.Text),  # the labelled decision that decided this one
    # These change with its reports and its feedback.
    _always("priority", sa.Double, 0),
    _always("waiting", sa.Boolean, False),  # in the review queue
    _always("reports", sa.Integer, 0),
    sa.Column("standing", sa.Text),  # the kind of its last feedback
    sa.Column("verdict", sa.Boolean),  # toxic, by a label or a reward
    sa.Column("shown", sa.Text),  # what the site last heard or said, if anything since the action
    _always("superseded", sa.Boolean, False),  # the site has posted other text under its id since
    sa.UniqueConstraint("community", "external_id", "text_hash"),
    sa.Index("ix_decisions_time", "community", "created_at"),
    sa.Index("ix_decisions_queue", "community", "waiting", "priority"),
    _where_given("ix_decisions_author", "author"),
    _where_given("ix_decisions_audit", "audit_order", "audit_share", "meant", "verdict", "waiting"),
    _partial("ix_decisions_precedent", "precedent IS NOT NULL", "precedent"),
    _partial("ix_decisions_unindexed", UNINDEXED, "id"),
    _partial("ix_decisions_unsent", UNSENT, "community"),
    _partial("ix_decisions_texts", HAS_TEXT, "community", "created_at"),
)

# Those who sent a decision's id and text again, under another name than its first author's.
other_authors = sa.Table(
    "other_authors",
    metadata,
    _always("decision_id", sa.Text, key=True),
    _always("author", sa.Text, key=True),
    _always("community", sa.Text),
    sa.Index("ix_other_authors_author", "community", "author"),
)

# The feedback that has stood on each decision, in turn. The model learns from this table alone.
feedback = sa.Table(
    "feedback",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("decision_id", sa.Text, sa.ForeignKey("decisions.id"), nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),  # from 1; each replaces the one before
    sa.Column("community", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),  # label, reward, silence or retraction
    sa.Column("toxic", sa.Boolean),  # null: the reward of a withheld comment
    sa.Column("reward", sa.Double, nullable=False),
    _always("key", sa.Text, "local"),  # who gave it
    _always("surprising", sa.Boolean, False),
    _always("reviewed", sa.Boolean, False),
    sa.Column("restores", sa.BigInteger),  # the row that this one repeats, after an undo
    sa.Column("promotes", sa.Integer),  # the number of the reserve that this one repeats
    # An undo writes the next one, and the trainer the four after. The rest never changes.
    _always("withdrawn", sa.Boolean, False),
    sa.Column("batch", sa.BigInteger),  # the version that took it in
    sa.Column("term", sa.Double),  # what the policy needs to take it out again
    sa.Column("term_clock", sa.Double),
    sa.Column("background", sa.Double),  # its weight; null until the stand-ins are chosen
    sa.UniqueConstraint("decision_id", "revision"),
    sa.Index("ix_feedback_batch", "community", "batch", "id"),
    _partial("ix_feedback_untrained", "batch IS NULL", "community", "id"),
)


def undoes(rows: sa.FromClause) -> sa.ColumnElement[bool]:
    """Those rows of the ledger, or of an alias of it, that an undo added."""
    repeats = rows.c.restores.is_not(None), rows.c.promotes.is_not(None)
    return sa.or_(*repeats, rows.c.kind == "retraction")


# Feedback that changed nothing when it came, because it agreed or was outranked.
reserves = sa.Table(
    "reserves",
    metadata,
    _always("decision_id", sa.Text, key=True),
    _always("number", sa.Integer, key=True),  # its place in the decision's history, from 1
    _always("community", sa.Text),
    _always("created_at", sa.Double),
    _always("version", sa.BigInteger),  # of the community's model at the time
    _always("kind", sa.Text),
    sa.Column("toxic", sa.Boolean),
    _always("reward", sa.Double),
    _always("key", sa.Text),
    _always("surprising", sa.Boolean),
    _always("reviewed", sa.Boolean),
    _always("withdrawn", sa.Boolean, False),
    sa.Index("ix_reserves_version", "community", "version"),
    sa.Index("ix_reserves_time", "created_at"),
)

# Who took which feedback back, or brought it back.
withdrawals = sa.Table(
    "withdrawals",
    metadata,
    _always("decision_id", sa.Text, key=True),
    _always("turn", sa.Integer, key=True),  # among those of its decision, from 1
    _always("community", sa.Text),
    _always("created_at", sa.Double),
    _always("version", sa.BigInteger),  # of the community's model at the time
    _always("revision", sa.Integer),  # the length of the decision's history afterwards
    _always("number", sa.Integer),  # the feedback's place in that history
    _always("withdrawn", sa.Boolean),
    _always("key", sa.Text),
    _always("how", sa.Text),  # undo, retraction or rollback
    sa.Index("ix_withdrawals_version", "community", "version"),
    _partial("ix_withdrawals_undos", "how = 'undo'", "created_at"),
)

stand_ins = sa.Table(
    "stand_ins",
    metadata,
    _always("label_id", sa.BigInteger, key=True),  # the row of the ledger that brought it
    _always("decision_id", sa.Text, key=True),
    _always("target", sa.Double),
    sa.Column("term", sa.Double),  # null while it is not in the model
    sa.Column("term_clock", sa.Double),
    sa.Index("ix_stand_ins_decision", "decision_id"),
)

precedents = sa.Table(
    "precedents",
    metadata,
    _always("decision_id", sa.Text, key=True),
    _always("key", sa.BigInteger, key=True),
    _always("community", sa.Text),
    _always("rank", sa.BigInteger),
    sa.Index("ix_precedents_key", "community", "key", "rank"),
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

versions = sa.Table(
    "versions",
    metadata,
    _always("community", sa.Text, key=True),
    _always("version", sa.BigInteger, key=True),
    _always("created_at", sa.Double),
    _always("feedback_seen", sa.BigInteger),
    _always("rebuilt", sa.Boolean),
    sa.Column("shift", sa.Double),  # by how much its labels moved the withheld share
    sa.Index("ix_versions_time", "community", "created_at"),
)

# Counts of automated decisions. Replicas add to different slots, so that they seldom wait.
tallies = sa.Table(
    "tallies",
    metadata,
    _always("community", sa.Text, key=True),
    _always("day", sa.Integer, key=True),
    _always("slot", sa.Integer, key=True),
    _always("decided", sa.BigInteger),
    _always("published", sa.BigInteger),
)

reports = sa.Table(
    "reports",
    metadata,
    _always("decision_id", sa.Text, key=True),
    _always("reporter", sa.Text, key=True),  # a hash, different for each decision
    _always("created_at", sa.Double),
    sa.Column("reason", sa.Text),
)

# A community's reversals are numbered under the lock of its row here, so they commit in order.
feeds = sa.Table(
    "feeds",
    metadata,
    _always("community", sa.Text, key=True),
    _always("last", sa.BigInteger, 0),
    # Its webhook.
    sa.Column("url", sa.Text),
    sa.Column("secret", sa.Text),
    _always("delivered", sa.BigInteger, 0),
    _always("failures", sa.Integer, 0),
    _always("due_at", sa.Double, 0),
    sa.Column("error", sa.Text),
    _always("tried_at", sa.Double, 0),  # when `due_at` was set
    _always("gone", sa.Boolean, False),  # the address answered 410
)

reversals = sa.Table(
    "reversals",
    metadata,
    _always("community", sa.Text, key=True),
    _always("number", sa.BigInteger, key=True),
    _always("created_at", sa.Double),
    _always("decision_id", sa.Text),
    sa.Column("external_id", sa.Text),
    _always("action", sa.Text),
    sa.Index("ix_reversals_decision", "decision_id"),
)

alerts = sa.Table(
    "alerts",
    metadata,
    _always("community", sa.Text, key=True),
    _always("key", sa.Text, key=True),
    _always("hour", sa.BigInteger, key=True),
    _always("since", sa.Double),
    _always("labels", sa.Integer),
    _always("surprising", sa.Integer),
    _always("undone", sa.Integer, 0),
    _always("dismissed", sa.Boolean, False),
)

guard_alerts = sa.Table(
    "guard_alerts",
    metadata,
    _always("community", sa.Text, key=True),
    _always("kind", sa.Text, key=True),
    _always("since", sa.Double),
    sa.Column("before", sa.Double),
    _always("after", sa.Double),
    sa.Column("rollback_to", sa.BigInteger),
    _always("givers", sa.JSON),
    _always("examples", sa.JSON),
    _always("dismissed", sa.Boolean, False),
)

keys = sa.Table(
    "keys",
    metadata,
    _always("id", sa.Text, key=True),
    _always("name", sa.Text),
    _always("scopes", sa.JSON),
    sa.Column("communities", sa.JSON),  # null: all
    sa.Column("per_minute", sa.Integer),
    _always("created_at", sa.Double),
    sa.Column("revoked_at", sa.Double),
    _always("digest", sa.Text),
)

sessions = sa.Table(
    "sessions",
    metadata,
    _always("digest", sa.Text, key=True),
    _always("seal", sa.Text),  # ties it to the key's secret, so that it ends when that changes
    _always("key", sa.Text),
    _always("expires_at", sa.Double),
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
