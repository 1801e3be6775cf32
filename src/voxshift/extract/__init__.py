"""From statistics to one vector a recording."""
