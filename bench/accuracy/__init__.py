"""How often a model answers Spider's questions rightly, with and without the mask."""
