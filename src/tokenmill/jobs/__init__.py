"""The work behind each command. The Python functions and the command line both call it."""
