def new() -> None:
    """Not built yet."""
    raise NotImplementedError


def schema() -> None:
    """Not built yet."""
    raise NotImplementedError
