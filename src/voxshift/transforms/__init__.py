"""Maps of embeddings, and the regularisation of the covariances that they are built from."""
