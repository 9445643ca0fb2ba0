"""The tables, and the connections to SQLite and PostgreSQL."""
