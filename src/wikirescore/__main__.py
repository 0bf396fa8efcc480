from wikirescore.cli import main

main()
