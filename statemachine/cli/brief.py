def brief() -> None:
    """Not built yet."""
    raise NotImplementedError
