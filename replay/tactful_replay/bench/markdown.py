"""Print Markdown tables for the docs, a row at a time."""


def header(*names: str) -> None:
    """Start a table, after a blank line that parts it from what came before."""
    print()
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
