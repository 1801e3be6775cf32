"""Gaussian mixtures: the universal background model and the statistics that it collects."""
