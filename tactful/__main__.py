"""Run the command, as `python -m tactful`."""

from tactful.cli import main

main()
