"""Set up connections to PostgreSQL, direct or through a pooler such as PgBouncer.

A pooler in transaction mode may run each transaction on another server connection. So behind one,
no statement is prepared, and the settings are made for each transaction in place of the session.
"""

from typing import Any

import psycopg
import sqlalchemy as sa

from tactful.store.db.hosts import Hosts

_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "client_encoding": "utf8"}
# Without the extra digits, a server before version 12 rounds the times that it sends, and no
# compare-and-swap on one of them ever succeeds. With JIT, compiling the dashboard's query takes
# several times as long as running it.
_CONFIGURE = (
    "SELECT set_config('idle_in_transaction_session_timeout', '{frozen_s}s', {local}), "
    "set_config('lock_timeout', '{busy_s}s', {local}), "
    "set_config('jit', 'off', {local}), "
    "set_config('extra_float_digits', '3', {local})"
)
_OTHERS = (
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
    "AND application_name ~ '^tactful( |$)' AND pid != pg_backend_pid()"
)
WATCH_S = 2  # Every replica and worker polls the database several times within this time.


def create_engine(url: sa.URL, application: str, frozen_s: int, busy_s: int) -> sa.Engine:
    """Return an engine whose transactions may idle for `frozen_s`, and wait `busy_s` for a lock.

    With those limits, a process that freezes with a lock does not stop all the others.
    """
    engine = sa.create_engine(
        url.set(query={**_DEFAULTS, "application_name": application, **url.query}),
        hide_parameters=True,
        pool_pre_ping=True,
        pool_timeout=10,
    )
    hosts = Hosts()
    for_session, for_transaction = (
        _CONFIGURE.format(frozen_s=frozen_s, busy_s=busy_s, local=local) for local in (False, True)
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, arguments: Any, named: Any) -> Any:
        connection = hosts.connect(*arguments, **named)
        # A pooler makes up the process id that it gives a client at login.
        [(served_by,)] = connection.execute("SELECT pg_backend_pid()")
        connection.pooled = served_by != connection.info.backend_pid
        if connection.pooled:
            connection.prepare_threshold = None
        else:
            connection.execute(for_session)
        connection.commit()
        return connection

    @sa.event.listens_for(engine, "reset")  # A checkout would be too late for the pool's own ping.
    def restore_time_limit(connection: Any, *_: object) -> None:
        connection.patient = False

    @sa.event.listens_for(engine, "begin")
    def configure_pooled_transaction(connection: sa.Connection) -> None:
        driver: Any = connection.connection.driver_connection
        if driver.pooled:
            connection.exec_driver_sql(for_transaction)

    @sa.event.listens_for(engine, "handle_error")
    def leave_former_primary(context: sa.engine.ExceptionContext) -> None:
        if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
            context.is_disconnect = True

    return engine


def is_in_use(connection: sa.Connection, by_another_release: bool = False) -> bool:
    """Return whether another process of Tactful is at work on this database.

    A pooler keeps its connections open after their clients have gone, so only activity counts.
    """
    others = _OTHERS
    if by_another_release:
        others += " AND application_name != current_setting('application_name')"
    if not connection.scalar(sa.text(others)):
        return False
    connection.execute(sa.select(sa.func.pg_sleep(WATCH_S)))
    connection.execute(sa.select(sa.func.pg_stat_clear_snapshot()))
    # Here now() is the start of this transaction. The state of another user's session is null.
    active = "(state = 'idle' AND state_change < now()) IS NOT TRUE"
    return bool(connection.scalar(sa.text(f"{others} AND {active}")))
