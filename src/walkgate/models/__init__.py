"""Recipes, the encoder, the models and the one path that fits them."""
