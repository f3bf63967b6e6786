"""Recipes for models of real bones, which the user's computer downloads and builds."""
