"""The command line: one error handler, and one file a command."""
