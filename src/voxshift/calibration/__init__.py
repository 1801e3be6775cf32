"""From scores to log-likelihood ratios, and from those to thresholds."""
