def test() -> None:
    """Not built yet."""
    raise NotImplementedError
