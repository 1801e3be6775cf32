"""The back end: what turns embeddings into scores, and the steps that fit and adapt it."""
