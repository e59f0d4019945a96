import statistics


def spread(values, form=",.0f"):
    """The median and the range, since a shared machine's speed varies from minute to minute."""
    values = list(values)
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
