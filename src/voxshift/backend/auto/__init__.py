"""The default back end, which decides from the data how far to adapt."""
