"""A small phonetic network: its posteriors can stand in for the UBM's, and its bottleneck for the features."""
