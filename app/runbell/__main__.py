"""`python -m runbell`."""

from runbell.cli.main import main

main()
