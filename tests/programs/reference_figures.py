"""Prints what SciPy and statsmodels give for the inputs of `host/report/stats/reference.json`."""

import json

import numpy as np
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW


def rounded(numbers):
    return [round(float(number), 8) for number in numbers]


def plain(hits, cases):
    interval = stats.binomtest(hits, cases).proportion_ci()
    return {"clusters": [[int(case < hits), 1] for case in range(cases)], "interval": interval}


def clustered(clusters):
    hits, sizes = np.array(clusters).T
    effective = sizes.sum() ** 2 / (sizes**2).sum()
    share = hits.sum() / sizes.sum()
    interval = proportion_confint(share * effective, effective, method="beta")
    return {"clusters": clusters, "interval": interval}


def difference(values):
    mean, moved = np.mean(values), [value for value in values if value]
    low, high = DescrStatsW([*values, -1, 1], ddof=1).zconfint_mean()
    # statsmodels divides the variance by one less than the count, and Bonett and Price do not.
    centre, count = (low + high) / 2, len(values) + 2
    reach = (high - low) / 2 * np.sqrt((count - 1) / count)
    interval = max(-1, min(centre - reach, mean)), min(1, max(centre + reach, mean))
    if len({abs(value) for value in moved}) == 1:
        p, within = stats.binomtest(sum(value > 0 for value in moved), len(moved)).pvalue, 1e-6
    else:
        test = stats.permutation_test(
            [moved], np.sum, permutation_type="samples", n_resamples=np.inf, batch=50_000
        )
        p, within = test.pvalue, 1e-6 if len(moved) <= 16 else 0.01
    return {"differences": values, "interval": interval, "p": rounded([p]), "within": within}


rates = [plain(*row) for row in [(0, 10), (6, 8), (1, 1), (10, 10), (1, 35), (12, 25)]]
rates += [clustered([[3, 5], [0, 5], [5, 5], [1, 5]]), clustered([[1, 2], [6, 10], [0, 1], [4, 4]])]
differences = [
    difference(values)
    for values in [
        [1] * 6,
        [1] * 9 + [-1] * 2 + [0] * 14,
        [0.5] * 12 + [-0.5] * 30,
        [0.2, 0.4, -0.2, 1, 0, 0.6, 0.8, -0.4],
        [0.5, 1, 1, 0.25, 0.75, 1, 0.5, -0.25, 1, 0.5],
        [0.2, -0.4, 1, 0.6] * 4 + [-1, -0.2],
    ]
]
for row in rates + differences:
    row["interval"] = rounded(row["interval"])
holm = [
    {"p": p, "adjusted": rounded(multipletests(p, method="holm")[1])}
    for p in [[0.03], [0.04, 0.01, 0.03], [0.5, 0.001, 0.5, 0.02, 1.0]]
]
tables = {"rates": rates, "differences": differences, "holm": holm}
lines = (f'"{name}": [\n' + ",\n".join(map(json.dumps, rows)) for name, rows in tables.items())
print("{" + "\n],\n".join(lines) + "\n]}")
