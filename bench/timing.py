"""The benchmark times its calls as the self-test does."""

from tilework._timing import Call, compare, count_sets

__all__ = ["Call", "compare", "count_sets"]
