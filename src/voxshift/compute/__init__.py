"""Where and how numeric work runs: arrays, linear algebra, map-reduce and the EM loop."""
