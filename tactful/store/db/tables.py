"""The tables. A change here needs a migration; a test compares the two."""

from typing import Any

import sqlalchemy as sa

from tactful.store.db import states

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)

# Times are seconds since the Unix epoch.

# These name the senders of feedback that have no stored key.
LOCAL, ADMIN, IMPORT, SILENCE = "local", "admin", "import", "silence"
ADVISER = "adviser"
NOT_LIVE = IMPORT, SILENCE, ADVISER  # Their feedback is not of people who are reading now.
# These columns of a decision are stored only for as long as its text.
WITH_TEXT = (
    *("read_as", "parent_id", "parent_text", "thread", "url"),
    *("title", "author_name", "author_url", "images"),
)


def _rewards() -> list[sa.Column[float]]:
    names = ("published_ok", "published_toxic", "withheld")
    return [sa.Column(name, sa.Double, nullable=False) for name in names]


def _not_null(name: str, kind: Any, default: object = None, key: bool = False) -> sa.Column[Any]:
    server_default = None if default is None else sa.text(repr(default))
    return sa.Column(name, kind, nullable=False, server_default=server_default, primary_key=key)


def _partial(name: str, where: str, *columns: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _sparse(name: str, *columns: str) -> sa.Index:
    """Index, by community, the rows in which the first of the columns is not null."""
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
    # Version 0 is the prior of any policy, and has no snapshot.
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("feedback_seen", sa.BigInteger, nullable=False),
    sa.Column("trained_at", sa.Double, nullable=False),
    # Its model is a policy's fingerprint, and any tuning of that policy's encoder.
    sa.Column("fingerprint", sa.Text),
    sa.Column("tuning", sa.Text),
    # Only `rebuilds` writes these six. The first two name the model that it is to move to, if any.
    sa.Column("next_fingerprint", sa.Text),
    sa.Column("next_tuning", sa.Text),
    sa.Column("rebuild_at", sa.Double),  # when a rebuild is due, whatever the model
    _not_null("erasures", sa.BigInteger, 0),  # erased decisions that the model had learned from
    _not_null("erasures_applied", sa.BigInteger, 0),  # those that a rebuild has since removed
    _not_null("paused_at", sa.Double, 0),  # when a rebuild last asked training to wait for it
    sa.Column("tunes_encoder", sa.Boolean, nullable=False, server_default=sa.false()),
    # These are its controls.
    sa.Column("exploration", sa.Double),
    sa.Column("risk_ceiling", sa.Double),
    _not_null("exploring", sa.Boolean, True),
    _not_null("learning", sa.Boolean, True),
    _not_null("explore_by_review", sa.Boolean, False),
    _not_null("shadow", sa.Boolean, False),
    _not_null("audit_share", sa.Double, 0.02),
    sa.Column("silence_hours", sa.Double),
    sa.Column("retention_days", sa.Double),
    sa.Column("rule", sa.Text),
    sa.Column("guidelines", sa.Text),
    _not_null("adviser", sa.Text, "off"),
    _not_null("adviser_share", sa.Double, 0.05),
    _not_null("edits", sa.BigInteger, 0),  # counts erasures, and changes to rewards and controls
    _not_null("silence_until", sa.Double, 0),  # how far its decisions have been swept
    _not_null("expired_until", sa.Double, 0),  # not 0 once a retention has applied
    _not_null("guarded_from", sa.BigInteger, 0),  # the guard looks only at later versions
    _not_null("pruned_until", sa.Double, 0),  # when the newest decision that is pruned was made
    _not_null("forgotten_until", sa.BigInteger, 0),  # a rebuild begins after this version
    _not_null("watched_at", sa.Double, 0),  # when a published comment last got feedback unasked
    sa.Column("created_by", sa.Text),  # the key whose limit it counts against
    sa.Index("ix_communities_creator", "created_by"),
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
    _not_null("origin", sa.Text, "decide"),
    _not_null("ground", sa.Text, "risk"),
    sa.Column("rule", sa.Text),
    sa.Column("meant", sa.Text),  # the action but for shadow mode; null where a person decided
    _not_null("shadow", sa.Boolean, False),
    sa.Column("draw_key", sa.BigInteger),  # names the text, if a draw could have published it
    sa.Column("audit_share", sa.Double),  # the chance with which it was drawn for audit, if it was
    sa.Column("audit_order", sa.Double),
    sa.Column("likeness", sa.LargeBinary),  # it goes with the text; empty for a short one
    sa.Column("precedent", sa.Text),  # the labelled decision that decided this one
    sa.Column("scores", sa.JSON(none_as_null=True)),  # its category follows from them
    sa.Column("urgent", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("ruled_by", sa.Text),  # the name of the rule that decided
    sa.Column("ignored_by", sa.Text),  # the name of the first rule that left words out
    sa.Column("author_role", sa.Text),
    sa.Column("author_since", sa.Double),
    sa.Column("part", sa.Text),  # the part that decided, if that was not the text
    sa.Column("untaught", sa.Text),  # what the model would have done with no labels, if not `meant`
    _not_null("answers_urgent", sa.Boolean, False),
    _not_null("brief", sa.Boolean, False),  # too short to count for its author
    # These go with the text.
    sa.Column("title", sa.Text),
    sa.Column("author_name", sa.Text),
    sa.Column("author_url", sa.Text),
    sa.Column("images", sa.JSON(none_as_null=True)),
    sa.Column("read_as", sa.Text),  # the text without quotations and ignored words
    sa.Column("parent_id", sa.Text),
    sa.Column("parent_text", sa.Text),
    sa.Column("thread", sa.Text),
    sa.Column("url", sa.Text),
    # These change with its reports and its feedback.
    _not_null("priority", sa.Double, 0),
    _not_null("waiting", sa.Boolean, False),  # in the review queue
    _not_null("reports", sa.Integer, 0),
    _not_null("reports_seen", sa.Integer, 0),  # those that had come before its last label
    sa.Column("flagged_at", sa.Double),  # when it was last found urgent, held, reported or appealed
    sa.Column("closed_by", sa.Integer),  # the place in its history of the label that answered that
    sa.Column("appeal", sa.Text),  # open, granted or refused
    sa.Column("named_category", sa.Text),  # by the newest verdict that names one
    _not_null("announced", sa.Boolean, False),  # people have been notified that it is urgent
    sa.Column("advised", sa.Text),  # the adviser's action, where it stands in place of `action`
    sa.Column("standing", sa.Text),  # the kind of its last feedback
    sa.Column("verdict", sa.Boolean),  # toxic, by a label or a reward
    sa.Column("judged_at", sa.Double),  # when the feedback that stands was given
    sa.Column("shown", sa.Text),  # what the site last heard or said, if anything since the action
    _not_null("superseded", sa.Boolean, False),  # the site has posted other text under its id since
    sa.Column(
        "posted_at", sa.Double
    ),  # of the comment's first text, if this one is an edit or late
    _not_null("recalled", sa.Boolean, False),  # published, and then held as an edit
    _not_null("teaches", sa.Boolean, True),  # that of the feedback that stands
    sa.UniqueConstraint("community", "external_id", "text_hash"),
    sa.Index("ix_decisions_time", "community", "created_at"),
    sa.Index("ix_decisions_queue", "community", "waiting", "priority"),
    _sparse("ix_decisions_author", "author", "created_at"),
    # This one holds all that the queue's views read, so that counting them opens no row.
    _partial(
        "ix_decisions_flagged",
        states.IS_FLAGGED,
        *("community", "flagged_at", "priority", "urgent", "ground", "action", "standing"),
        *("reports", "reports_seen", "appeal", "waiting", "superseded", "id"),
        *("precedent", "recalled", "advised"),
    ),
    _partial("ix_decisions_withheld", states.WITHHELD_IN_QUEUE, "community", "priority"),
    _partial("ix_decisions_audits_waiting", states.AUDIT_IN_QUEUE, "community", "audit_order"),
    _partial("ix_decisions_unannounced", states.UNANNOUNCED, "community", "created_at"),
    _sparse("ix_decisions_audit", "audit_order", "audit_share", "meant", "verdict", "waiting"),
    _sparse("ix_decisions_ruled", "ruled_by", "verdict", "meant"),
    _sparse("ix_decisions_ignored", "ignored_by", "verdict", "meant"),
    _partial("ix_decisions_parent", "parent_text IS NOT NULL", "community", "parent_id"),
    _partial("ix_decisions_precedent", "precedent IS NOT NULL", "precedent"),
    _partial("ix_decisions_unindexed", states.UNINDEXED, "id"),
    _partial("ix_decisions_unsent", states.IS_UNSENT, "community"),
    _partial("ix_decisions_texts", states.HAS_TEXT, "community", "created_at"),
    _partial("ix_decisions_held_copies", states.IS_HELD_COPY, "precedent", "id"),
    _partial("ix_decisions_overruling", states.OVERRULES_PRECEDENT, "precedent"),
    _partial("ix_decisions_drawn", "draw_key IS NOT NULL", "community", "created_at"),
    _partial("ix_decisions_strikes", states.STRIKES, "community", "author", "judged_at"),
    _partial("ix_decisions_names", states.JUDGES_A_NAME, "community", "author_name"),
    _partial("ix_decisions_websites", states.JUDGES_A_NAME, "community", "author_url"),
)

# While a rule counts copies, each new text is filed here under a few keys of its sketch.
recent_texts = sa.Table(
    "recent_texts",
    metadata,
    _not_null("key", sa.BigInteger, key=True),  # it also names the community
    _not_null("created_at", sa.Double, key=True),
    _not_null("post", sa.Text, key=True),  # the same for all texts of one comment
    _not_null("decision_id", sa.Text),
    _not_null("community", sa.Text),
    _not_null("until", sa.Double),
    _not_null("sketch", sa.LargeBinary),
    sa.Index("ix_recent_texts_until", "until"),
    sa.Index("ix_recent_texts_decision", "decision_id"),
)

# These comments were found to belong to a raid or a dogpile.
surge_comments = sa.Table(
    "surge_comments",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("kind", sa.Text, key=True),
    _not_null("community", sa.Text),
    _not_null("found_at", sa.Double),
    _not_null("announced", sa.Boolean, False),
    _not_null("dismissed", sa.Boolean, False),
    sa.Index("ix_surge_comments_community", "community", "kind"),
)

# A comment has a row here once it is picked for the adviser, or a rule sends it there.
advice = sa.Table(
    "advice",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("community", sa.Text),
    _not_null("created_at", sa.Double),
    _not_null("cause", sa.Text),  # pick, check or rule
    _not_null("state", sa.Text, "waiting"),
    _not_null("tries", sa.Integer, 0),
    _not_null("chance", sa.Double),  # that the comment is toxic, before the answer
    _not_null("noise", sa.Double),
    sa.Column("answered_at", sa.Double),
    sa.Column("setup", sa.Text),  # a hash of the guidelines, and one of the adviser's model
    sa.Column("verdict", sa.Text),
    sa.Column("category", sa.Text),
    sa.Column("reason", sa.Text),  # it goes with the text, and with each of its sources
    sa.Column("action", sa.Text),  # what the answer does while it stands, if anything
    _not_null("retracted", sa.Boolean, False),
    sa.Index("ix_advice_time", "community", "created_at"),
    _partial("ix_advice_waiting", "state = 'waiting'", "community", "tries", "created_at"),
)

# The adviser was shown the words of these other decisions, and its reason may repeat them.
advice_sources = sa.Table(
    "advice_sources",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("source", sa.Text, key=True),
    sa.Index("ix_advice_sources_source", "source"),
)

adviser_usage = sa.Table(
    "adviser_usage",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("day", sa.Integer, key=True),
    _not_null("calls", sa.BigInteger),
    _not_null("failures", sa.BigInteger),
    _not_null("tokens_in", sa.BigInteger),
    _not_null("tokens_out", sa.BigInteger),
)

# These authors sent a decision's id and text again, after its first author.
other_authors = sa.Table(
    "other_authors",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("author", sa.Text, key=True),
    _not_null("community", sa.Text),
    sa.Index("ix_other_authors_author", "community", "author"),
)

authors = sa.Table(
    "authors",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("author", sa.Text, key=True),
    _not_null("approved", sa.BigInteger),  # their comments that stand as published
)

rule_versions = sa.Table(
    "rule_versions",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("version", sa.BigInteger, key=True),
    _not_null("created_at", sa.Double),
    _not_null("key", sa.Text),  # who made it
    _not_null("summary", sa.Text),
    _not_null("rules", sa.JSON),
    sa.Column("erased_authors", sa.JSON(none_as_null=True)),  # whom its rules still name
    sa.Column("older_examples", sa.JSON(none_as_null=True)),  # those that only earlier ones have
    sa.Column("ends_at", sa.Double),  # of its first mute or lockdown; only the newest has one
    _partial("ix_rule_versions_ending", "ends_at IS NOT NULL", "ends_at"),
)

# An example of a rule outlasts the text that it was copied from. This lets an erasure find it.
example_sources = sa.Table(
    "example_sources",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("example_hash", sa.LargeBinary, key=True),
)

# The ledger has the feedback that has stood on each decision, in turn. The model learns from this
# table alone.
feedback = sa.Table(
    "feedback",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("decision_id", sa.Text, sa.ForeignKey("decisions.id"), nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),  # from 1; each replaces the one before
    sa.Column("community", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),  # label, reward, advice, silence or retraction
    sa.Column("toxic", sa.Boolean),  # null: the reward of a withheld comment
    sa.Column("reward", sa.Double, nullable=False),
    _not_null("key", sa.Text, "local"),  # who gave it
    _not_null("surprising", sa.Boolean, False),
    _not_null("reviewed", sa.Boolean, False),
    sa.Column("category", sa.Text),
    _not_null("teaches", sa.Boolean, True),  # false: it is only about this comment
    _not_null("target", sa.Double, 1),  # the chance that a toxic label is right
    sa.Column("act", sa.Text),  # the moderator's act that gave it
    sa.Column("restores", sa.BigInteger),  # the row that this one repeats, after an undo
    sa.Column("promotes", sa.Integer),  # the number of the reserve that this one repeats
    # An undo writes the next one, and the trainer the four after. The rest never changes.
    _not_null("withdrawn", sa.Boolean, False),
    sa.Column("batch", sa.BigInteger),  # the version that took it in
    sa.Column("term", sa.Double),  # what the policy needs to take it out again
    sa.Column("term_clock", sa.Double),
    sa.Column("background", sa.Double),  # its weight; null until the stand-ins are chosen
    sa.UniqueConstraint("decision_id", "revision"),
    sa.Index("ix_feedback_batch", "community", "batch", "id"),
    _partial("ix_feedback_untrained", "batch IS NULL", "community", "id"),
    _partial("ix_feedback_toxic", "toxic", "community", "id"),
    _partial("ix_feedback_act", "act IS NOT NULL", "act"),
)


def undoes(rows: sa.FromClause) -> sa.ColumnElement[bool]:
    """Select the rows of the ledger, or of an alias of it, that an undo added."""
    repeats = rows.c.restores.is_not(None), rows.c.promotes.is_not(None)
    return sa.or_(*repeats, rows.c.kind == "retraction")


# A reserve is feedback that changed nothing when it came, because it agreed or was outranked.
reserves = sa.Table(
    "reserves",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("number", sa.Integer, key=True),  # its place in the decision's history, from 1
    _not_null("community", sa.Text),
    _not_null("created_at", sa.Double),
    _not_null("version", sa.BigInteger),  # of the community's model at the time
    _not_null("kind", sa.Text),
    sa.Column("toxic", sa.Boolean),
    _not_null("reward", sa.Double),
    _not_null("key", sa.Text),
    _not_null("surprising", sa.Boolean),
    _not_null("reviewed", sa.Boolean),
    sa.Column("category", sa.Text),
    _not_null("withdrawn", sa.Boolean, False),
    _not_null("teaches", sa.Boolean, True),
    _not_null("target", sa.Double, 1),
    sa.Column("act", sa.Text),
    _partial("ix_reserves_act", "act IS NOT NULL", "act"),
    sa.Index("ix_reserves_version", "community", "version"),
    sa.Index("ix_reserves_time", "created_at"),
)

# A withdrawal records who took which feedback back, or brought it back.
withdrawals = sa.Table(
    "withdrawals",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("turn", sa.Integer, key=True),  # among those of its decision, from 1
    _not_null("community", sa.Text),
    _not_null("created_at", sa.Double),
    _not_null("version", sa.BigInteger),  # of the community's model at the time
    _not_null("revision", sa.Integer),  # the length of the decision's history afterwards
    _not_null("number", sa.Integer),  # the feedback's place in that history
    _not_null("withdrawn", sa.Boolean),
    _not_null("key", sa.Text),
    _not_null("how", sa.Text),  # undo, retraction or rollback
    sa.Column("act", sa.Text),  # the act that had given the feedback
    sa.Index("ix_withdrawals_version", "community", "version"),
    _partial("ix_withdrawals_undos", "how = 'undo'", "created_at"),
)

# Together these hold a decision's history.
HISTORY_TABLES = feedback, reserves, withdrawals

# An act is one click of a moderator, with all the verdicts that it gave.
acts = sa.Table(
    "acts",
    metadata,
    _not_null("person", sa.Text, key=True),
    _not_null("community", sa.Text, key=True),
    _not_null("id", sa.Text, key=True),
    _not_null("position", sa.BigInteger),  # among that person's acts
    _not_null("created_at", sa.Double),
    sa.Index("ix_acts_order", "person", "community", "position"),
    sa.Index("ix_acts_time", "created_at"),
)

stand_ins = sa.Table(
    "stand_ins",
    metadata,
    _not_null("label_id", sa.BigInteger, key=True),  # the row of the ledger that brought it
    _not_null("decision_id", sa.Text, key=True),
    _not_null("target", sa.Double),
    sa.Column("term", sa.Double),  # null while it is not in the model
    sa.Column("term_clock", sa.Double),
    sa.Index("ix_stand_ins_decision", "decision_id"),
)

precedents = sa.Table(
    "precedents",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("key", sa.BigInteger, key=True),
    _not_null("community", sa.Text),
    _not_null("rank", sa.BigInteger),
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
    _not_null("community", sa.Text, key=True),
    _not_null("version", sa.BigInteger, key=True),
    _not_null("created_at", sa.Double),
    _not_null("feedback_seen", sa.BigInteger),
    _not_null("rebuilt", sa.Boolean),
    sa.Column("shift", sa.Double),  # by how much its labels moved the withheld share
    sa.Index("ix_versions_time", "community", "created_at"),
)

# Tallies count automated decisions. Replicas add to different slots, so that they seldom wait.
tallies = sa.Table(
    "tallies",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("day", sa.Integer, key=True),
    _not_null("slot", sa.Integer, key=True),
    _not_null("decided", sa.BigInteger),
    _not_null("published", sa.BigInteger),
    # These count the part of those two that rules decided.
    _not_null("ruled", sa.BigInteger, 0),
    _not_null("ruled_published", sa.BigInteger, 0),
    # These count the day's decisions on which a label now stands that goes the other way.
    _not_null("removed", sa.BigInteger, 0),
    _not_null("restored", sa.BigInteger, 0),
    # These count at most how many of each there would have been, had the model had no labels.
    _not_null("removed_untaught", sa.BigInteger, 0),
    _not_null("restored_untaught", sa.BigInteger, 0),
)

# These count events for the transparency report, in slots as the tallies do.
daily_counts = sa.Table(
    "daily_counts",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("day", sa.Integer, key=True),
    _not_null("slot", sa.Integer, key=True),
    _not_null("measure", sa.Text, key=True),
    _not_null("ground", sa.Text, key=True),
    _not_null("category", sa.Text, key=True),
    _not_null("step", sa.Integer, key=True),  # of a handling time
    _not_null("count", sa.BigInteger),
)

# These count the audits that were pruned with no label, in the groups of the error rates.
pruned_audits = sa.Table(
    "pruned_audits",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("day", sa.Integer, key=True),
    _not_null("meant", sa.Text, key=True),
    _not_null("share", sa.Double, key=True),
    _not_null("flagged", sa.Boolean, key=True),
    _not_null("doubtful", sa.Boolean, key=True),
    _not_null("audits", sa.BigInteger),
    _not_null("risks", sa.Double),  # their sum
)

# These count each rule's hits among the decisions that were pruned.
pruned_hits = sa.Table(
    "pruned_hits",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("rule", sa.Text, key=True),
    _not_null("hits", sa.BigInteger),
)

leases = sa.Table(
    "leases",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("community", sa.Text),
    _not_null("holder", sa.Text),
    _not_null("until", sa.Double),
    sa.Index("ix_leases_community", "community"),
)

appeals = sa.Table(
    "appeals",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("created_at", sa.Double),
    sa.Column("message", sa.Text),  # it goes with the comment's text
    sa.Column("against", sa.Text),
    sa.Column("answered_at", sa.Double),
    sa.Column("answered_by", sa.Text),
    sa.Column("answer", sa.Integer),  # the label's place in the decision's history
    _partial("ix_appeals_open", "answered_at IS NULL", "against"),
)

notifications = sa.Table(
    "notifications",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("addresses", sa.JSON),
    _not_null("with_text", sa.Boolean),
    sa.Column("wait_minutes", sa.Double),
    sa.Column("console_url", sa.Text),
    _not_null("urgent_at", sa.Double),
    _not_null("waiting_at", sa.Double),
    _not_null("surge_at", sa.Double, 0),
    _not_null("weekly", sa.Boolean, False),
    _not_null("weekly_at", sa.Double, 0),
    _not_null("due_at", sa.Double),
    _not_null("failures", sa.Integer),
    sa.Column("error", sa.Text),
)

reports = sa.Table(
    "reports",
    metadata,
    _not_null("decision_id", sa.Text, key=True),
    _not_null("reporter", sa.Text, key=True),  # a hash, different for each decision
    _not_null("created_at", sa.Double),
    sa.Column("reason", sa.Text),
    sa.Column("made_on", sa.Text),  # the decision in that hash, if an edit has moved the report
)

# A community's reversals are numbered under the lock of its row here, so they commit in order.
feeds = sa.Table(
    "feeds",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("last", sa.BigInteger, 0),
    # These describe its webhook.
    sa.Column("url", sa.Text),
    sa.Column("secret", sa.Text),
    _not_null("delivered", sa.BigInteger, 0),
    _not_null("failures", sa.Integer, 0),
    _not_null("due_at", sa.Double, 0),
    sa.Column("error", sa.Text),
    _not_null("tried_at", sa.Double, 0),  # when `due_at` was set
    _not_null("gone", sa.Boolean, False),  # the address answered 410
    _not_null("polled_after", sa.BigInteger, 0),  # the newest cursor that the site has sent
)

# After a restore or a community's deletion, a feed's numbers go on from above its floor.
job_leases = sa.Table(
    "job_leases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("until", sa.Double, nullable=False),
)

feed_floors = sa.Table(
    "feed_floors",
    metadata,
    _not_null("name_hash", sa.Text, key=True),  # empty: of all communities
    _not_null("floor", sa.BigInteger),
)

reversals = sa.Table(
    "reversals",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("number", sa.BigInteger, key=True),
    _not_null("created_at", sa.Double),
    _not_null("decision_id", sa.Text),
    sa.Column("external_id", sa.Text),
    _not_null("action", sa.Text),
    sa.Column("appeal", sa.Text),  # the outcome, where it answers one
    sa.Column("previous", sa.Text),  # the action that the site had been sent before
    _not_null("state", sa.Text, "heard"),  # waiting, heard or skipped
    sa.Index("ix_reversals_decision", "decision_id"),
    _partial("ix_reversals_waiting", "state = 'waiting'", "community", "number"),
)

alerts = sa.Table(
    "alerts",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("key", sa.Text, key=True),
    _not_null("hour", sa.BigInteger, key=True),
    _not_null("since", sa.Double),
    _not_null("labels", sa.Integer),
    _not_null("surprising", sa.Integer),
    _not_null("undone", sa.Integer, 0),
    _not_null("until", sa.Double, 0),  # when it was last under way, or when it was closed
    _not_null("dismissed", sa.Boolean, False),
)

guard_alerts = sa.Table(
    "guard_alerts",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("kind", sa.Text, key=True),
    _not_null("since", sa.Double),
    sa.Column("before", sa.Double),
    _not_null("after", sa.Double),
    sa.Column("rollback_to", sa.BigInteger),
    _not_null("givers", sa.JSON),
    _not_null("examples", sa.JSON),
    _not_null("dismissed", sa.Boolean, False),
)

site_warnings = sa.Table(
    "site_warnings",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("kind", sa.Text, key=True),
    _not_null("message", sa.Text),
    _not_null("seen_at", sa.Double),
)

platforms = sa.Table(
    "platforms",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("platform", sa.Text, key=True),
    _not_null("settings", sa.JSON),
)

# These are the reviews that Tactful itself has made on a Discourse forum.
own_reviews = sa.Table(
    "own_reviews",
    metadata,
    _not_null("community", sa.Text, key=True),
    _not_null("reviewable", sa.BigInteger, key=True),
    _not_null("version", sa.BigInteger, key=True),
)

# A community has at most one upload.
uploads = sa.Table(
    "uploads",
    metadata,
    _not_null("id", sa.Text, key=True),
    _not_null("community", sa.Text),
    _not_null("name", sa.Text),
    _not_null("created_at", sa.Double),
    _not_null("updated_at", sa.Double),
    _not_null("state", sa.Text),
    sa.Column("task", sa.Text),
    _not_null("options", sa.JSON),
    _not_null("progress", sa.Double),
    sa.Column("error", sa.Text),
    sa.Column("preview", sa.JSON),
    sa.Column("counts", sa.JSON),
    sa.Column("report", sa.Text),
)

upload_parts = sa.Table(
    "upload_parts",
    metadata,
    _not_null("upload", sa.Text, key=True),
    _not_null("number", sa.Integer, key=True),
    _not_null("community", sa.Text),
    _not_null("data", sa.LargeBinary),
)

keys = sa.Table(
    "keys",
    metadata,
    _not_null("id", sa.Text, key=True),
    _not_null("name", sa.Text),
    _not_null("scopes", sa.JSON),
    sa.Column("communities", sa.JSON),  # null: all
    sa.Column("per_minute", sa.Integer),
    _not_null("created_at", sa.Double),
    sa.Column("revoked_at", sa.Double),
    _not_null("digest", sa.Text),
)

sessions = sa.Table(
    "sessions",
    metadata,
    _not_null("digest", sa.Text, key=True),
    _not_null("seal", sa.Text),  # ties it to the key's secret, so that it ends when that changes
    _not_null("key", sa.Text),
    _not_null("expires_at", sa.Double),
)

tunings = sa.Table(
    "tunings",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("open", sa.Boolean, unique=True),  # true or null, so that only one is under way
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Column("fingerprint", sa.Text),  # of that trainer's policy
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("labels", sa.Integer, nullable=False),
    sa.Column("detail", sa.Text),
    sa.Column("checks", sa.JSON),
    sa.Column("checksum", sa.Text),
    sa.Column("weights", sa.LargeBinary),
)

# These are the labels that a tuning learned from. `decision_id` has no foreign key, since an erased
# decision must show as missing.
tuning_labels = sa.Table(
    "tuning_labels",
    metadata,
    sa.Column("tuning", sa.Text, sa.ForeignKey("tunings.id"), primary_key=True),
    sa.Column("decision_id", sa.Text, primary_key=True),
    sa.Column("toxic", sa.Boolean, nullable=False),
)
