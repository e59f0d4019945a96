def import_() -> None:
    """Not built yet."""
    raise NotImplementedError


def export() -> None:
    """Not built yet."""
    raise NotImplementedError
