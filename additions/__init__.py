"""What we add to the paper. Each module changes its model from outside, and `--recipe paper` does without them.

docs/recipe.md gives what each is worth.
"""
