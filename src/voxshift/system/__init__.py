"""A trained system: its front end, its back ends, and its file."""
