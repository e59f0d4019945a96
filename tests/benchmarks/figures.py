import statistics


def spread(values, form=",.0f"):
    """The median and the range, since a shared machine's speed varies from minute to minute."""
    values = list(values)
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def print_ratio(name, first, second, form=",.0f"):
    """Both medians, and the second over the first in each pair of rounds."""
    medians = (f"{statistics.median(values):>10{form}}" for values in (first, second))
    ratios = spread((two / one for one, two in zip(first, second, strict=True)), ".2f")
    print(f"  {name:<34}", *medians, "", ratios, flush=True)
