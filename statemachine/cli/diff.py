def diff() -> None:
    """Not built yet."""
    raise NotImplementedError
