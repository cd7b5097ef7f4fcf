from resourcereader.cli.main import main

main()
