"""For `python -m resourcereader`."""

from resourcereader.cli.main import main

main()
