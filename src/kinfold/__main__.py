from kinfold.cli._app import main

main()
