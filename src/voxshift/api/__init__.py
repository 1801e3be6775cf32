"""One function for each command. Each takes paths or objects, and writes `output` if it is given."""
