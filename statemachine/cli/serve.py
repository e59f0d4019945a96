def serve() -> None:
    """Not built yet."""
    raise NotImplementedError
