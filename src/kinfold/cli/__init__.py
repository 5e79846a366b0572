"""The `kinfold` command: arguments, output and exit codes."""
