"""What the commands do, as functions. The command line and Python users both call these."""
