"""What each command does, shared by the command line and Python."""
