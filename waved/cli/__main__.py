from waved.cli.main import main

main()
