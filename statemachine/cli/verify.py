def verify() -> None:
    """Not built yet."""
    raise NotImplementedError
