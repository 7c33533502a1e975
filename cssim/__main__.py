"""``python -m cssim`` is the command line."""

from cssim.cli.main import main

main()
