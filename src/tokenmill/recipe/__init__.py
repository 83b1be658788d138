"""Recipes: every option of a job, from flags, keywords, YAML files and presets."""
