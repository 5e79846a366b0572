"""A row's lags by their definitions, from a dict of a series' values up to the forecast's start."""

from math import isnan, nan
from statistics import fmean, median


def summary(values, how=fmean):
    present = [value for value in values if not isnan(value)]
    return how(present) if present else nan


def lags(known, step, seasons, cycle, horizon):
    """`known` maps steps, from 0, to values."""
    now, span = max(known), cycle or 4
    ahead = step - now

    def value(t):
        return known.get(t, nan)

    def mean(of, t, width):
        return summary(of(u) for u in range(max(0, t - width + 1), t + 1))

    def size(t, width):
        return mean(lambda u: abs(value(u)), t, width)

    def latest(t, stride):
        return next((known[u] for u in range(t, -1, -stride) if u in known), nan)

    forecasts, centre = {"last value": known[now]}, known[now]
    for width in {3, span, 2 * span, 4 * span, *(n for n in seasons.values() if n < span)}:
        forecasts[f"mean of {width}"] = mean(value, now, width)
    for name, length in seasons.items():
        same = step
        while same > now:
            same -= length

        def swing(t, length=length):
            if t < 0 or isnan(mean(value, t - length // 2, length)) or not size(t, length) > 0:
                return nan
            return (value(t) - mean(value, t, length)) / size(t, length)

        def shape(t, length=length):
            return summary(swing(t - n * length) for n in range(8))

        def plain(t, length=length):
            return value(t) - shape(t - length) * size(t, length)

        seen = latest(same, length)
        forecasts[f"last {name}"] = known[now] if isnan(seen) else seen
        adjusted = {
            f"{name}-adjusted mean of {n}": mean(plain, now, n) + shape(same) * size(now, length)
            for n in {1, 3, max(3, length // 4), length}
        }
        forecasts |= adjusted
        if length == cycle and not isnan(summary(adjusted.values())):
            centre = summary(adjusted.values())
        earlier = [value(same - n * length) for n in range(5)]
        forecasts[f"mean {name}"] = summary(earlier)
        forecasts[f"median {name}"] = summary(earlier, median)
        for n in (1, max(3, length // 4)):
            growth = mean(value, now, n) - mean(value, now - (step - same), n)
            forecasts[f"last {name} and growth of {n}"] = value(same) + growth

    found = {name: forecast - centre for name, forecast in forecasts.items()}
    for width in (span, 3 * span):
        slope = (mean(value, now, span) - mean(value, now - width, span)) / width
        found[f"trend of {width}"] = slope * (min(ahead, span) + span / 4)
    then = max(min(known) + span - 1, now - 8 * max([span, *seasons.values()]))
    rise = mean(value, now, span) - mean(value, then, span)
    found["drift"] = rise / (now - then) * min(ahead, horizon) if then < now else nan
    width = max(2 * span, 12)
    changes = [abs(value(t) - latest(t - 1, 1)) for t in range(now - width + 1, now + 1)]
    count = sum(not isnan(change) for change in changes)
    found["change"] = summary(changes) if count else 0.0
    by_cycle = mean(lambda t: abs(value(t) - value(t - (cycle or 1))), now, width)
    unit = (count * summary([found["change"], by_cycle]) + 0.1 * size(now, span)) / (count + 1)
    return found | {"centre": centre, "unit": unit, "ahead": ahead}
