"""One module per command, each with a `run_command` function whose docstring is its help text.

Register a new module in `cli.app.COMMANDS`.
"""
