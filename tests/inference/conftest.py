from tests.made_up import lab  # noqa: F401
