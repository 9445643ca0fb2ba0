"""This package has the tables, and the connections to SQLite and PostgreSQL."""
