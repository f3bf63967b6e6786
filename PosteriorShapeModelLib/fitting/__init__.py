"""The one pipeline from evidence to a posterior: propose, solve, choose, widen, assess."""
