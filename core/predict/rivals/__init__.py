"""The published methods that the default model is compared with. `catalogue` lists them."""
