"""Scorers, score normalisation, and their use on trial lists."""
