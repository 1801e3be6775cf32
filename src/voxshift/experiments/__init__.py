"""The experiments of the four papers that voxshift is built from."""
