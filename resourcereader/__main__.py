from resourcereader.cli import main

main()
