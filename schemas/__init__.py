"""Dataset definitions, the request models built from them, the model card and replies."""
