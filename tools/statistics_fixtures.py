#!/usr/bin/env python3
"""Compute with NumPy, SciPy and statsmodels what the statistics must give on a small seeded data set.

Usage: tools/statistics_fixtures.py > metrics/testdata/statistics.json
"""

import json
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats  # type: ignore
from statsmodels.regression.linear_model import OLS  # type: ignore
from statsmodels.stats.contingency_tables import mcnemar  # type: ignore
from statsmodels.stats.proportion import proportion_confint  # type: ignore

Vector = NDArray[Any]
FRACTIONS = [0.5, 0.9, 0.99, 0.999]


def clustered(values: Vector, cluster: Vector) -> list[float]:
    """Return the mean and its interval, as the intercept of a regression with cluster-robust errors."""
    fit = OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds={"groups": cluster}, use_t=True)
    return [fit.params[0], *fit.conf_int()[0]]


def perplexity_difference(coder: Vector, ref: Vector, cluster: Vector) -> list[float]:
    """Apply the delta method to the joint clustered covariance of the two mean losses."""
    design = np.kron(np.eye(2), np.ones((len(ref), 1)))
    options = {"groups": np.tile(cluster, 2), "use_correction": False}
    fit = OLS(np.concatenate([coder, ref]), design).fit(cov_type="cluster", cov_kwds=options)
    groups = len(set(cluster))
    gradient = np.exp(fit.params) * [1, -1]
    error = np.sqrt(gradient @ fit.cov_params() @ gradient * groups / (groups - 1))
    return [gradient.sum(), *stats.t.interval(0.95, groups - 1, gradient.sum(), error)]


def bootstrap(values: Vector, cluster: Vector, random: np.random.Generator) -> list[list[float]]:
    """Return each quantile's bootstrap distribution at 1, 4.5, 95.5 and 99 %, which bracket its interval's ends."""
    parts = [values[cluster == group] for group in np.unique(cluster)]
    draws = random.integers(len(parts), size=(20_000, len(parts)))
    points = [np.quantile(np.concatenate([parts[i] for i in draw]), FRACTIONS) for draw in draws]
    return [list(row) for row in np.quantile(points, [0.01, 0.045, 0.955, 0.99], axis=0).T]


def llama_cpp(coder: Vector, ref: Vector, kld: Vector, same: Vector) -> dict[str, Any]:
    """Follow llama-perplexity's own formulas, with their variances and covariance."""
    count = len(ref)

    def error(x: Vector) -> float:
        return float(np.sqrt((np.mean(x**2) - np.mean(x) ** 2) / (count - 1)))

    cov = (np.mean(coder * ref) - coder.mean() * ref.mean()) / (count - 1)
    pq, pb, sq, sb = np.exp(coder.mean()), np.exp(ref.mean()), error(coder), error(ref)
    ratio, ratio_error = coder.mean() - ref.mean(), np.sqrt(sq**2 + sb**2 - 2 * cov)
    change = np.exp(-coder) - np.exp(-ref)
    rms, share = np.sqrt(np.mean(change**2)), same.mean()

    def points(x: Vector, percents: list[float]) -> list[dict[str, float]]:
        return [{"pct": percent, "value": float(np.percentile(x, percent))} for percent in percents]

    figures = {
        "ppl_coder": (pq, pq * sq),
        "ppl_ref": (pb, pb * sb),
        "log_ppl_ratio": (ratio, ratio_error),
        "ppl_ratio": (np.exp(ratio), np.exp(ratio) * ratio_error),
        "ppl_difference": (pq - pb, np.sqrt((pq * sq) ** 2 + (pb * sb) ** 2 - 2 * pq * pb * cov)),
        "mean_kld": (kld.mean(), error(kld)),
        "mean_delta_p_pct": (100 * change.mean(), 100 * error(change)),
        "rms_delta_p_pct": (100 * rms, 100 * error(change**2) / (2 * rms)),
        "same_top_p_pct": (100 * share, 100 * np.sqrt(share * (1 - share) / (count - 1))),
    }
    return {name: {"value": value, "stderr": stderr} for name, (value, stderr) in figures.items()} | {
        "log_ppl_correlation_pct": 100 * cov / (sq * sb),
        "kld_points": points(kld, [100, 99.9, 99, 95, 90, 50, 10, 5, 1, 0.1, 0]),
        "delta_p_pct_points": points(100 * change, [100, 99.9, 99, 95, 90, 75, 50, 25, 10, 5, 1, 0.1, 0]),
    }


def block(tokens: dict[str, Vector]) -> dict[str, Any]:
    """Return keys of result.json. Each cluster is a sequence, and the first five are domain a."""
    keys: dict[str, Any] = {}

    def put(key: str, figures: Any) -> None:
        keys[key], keys[key + "_ci95"] = figures[0], list(figures[1:])

    everything = tokens["cluster"] >= 0
    for prefix, chosen in (("", everything), ("a_", tokens["cluster"] < 5), ("b_", tokens["cluster"] >= 5)):
        cluster, kld, rank, coder, ref = (tokens[name][chosen] for name in ("cluster", "kld", "rank", "coder", "ref"))
        put(prefix + "mean_kld", np.maximum(clustered(kld, cluster), 0))
        put(prefix + "top1_agreement_pct", np.clip(clustered(100.0 * (rank == 1), cluster), 0, 100))
        name = prefix or "overall_"
        put(name + "ppl_coder", np.exp(clustered(coder, cluster)))
        put(name + "ppl_ref", np.exp(clustered(ref, cluster)))
        put(name + "delta_ppl", perplexity_difference(coder, ref, cluster))
        keys[prefix + "scored_tokens"] = len(kld)
    cluster, kld, rank, coder, ref = (tokens[name] for name in ("cluster", "kld", "rank", "coder", "ref"))
    put("top5_agreement_pct", np.clip(clustered(100.0 * (rank <= 5), cluster), 0, 100))
    put("rms_delta_p_pct", 100 * np.sqrt(clustered((np.exp(-coder) - np.exp(-ref)) ** 2, cluster)))
    names = ["median_kld", "p90_kld", "p99_kld", "p999_kld", "max_kld"]
    keys |= dict(zip(names, np.quantile(kld, [*FRACTIONS, 1]), strict=True))
    return keys | {"llama_cpp": llama_cpp(coder, ref, kld, rank == 1)}


def main() -> None:
    random = np.random.default_rng(1)
    cluster = np.repeat(np.arange(24) // 2, random.integers(3, 14, 24))
    level = np.exp(0.5 * random.normal(size=12))[cluster]
    ref = np.round(level * random.exponential(size=len(cluster)), 4)
    tokens: dict[str, Vector] = {
        "cluster": cluster,
        "ref": ref,
        "coder": np.round(np.abs(ref + 0.1 * level + 0.2 * random.normal(size=len(ref))), 4),
        "kld": np.round(0.05 * level * random.lognormal(size=len(ref)), 5),
        "rank": random.choice([1, 2, 5, 6], len(ref), p=[0.8, 0.1, 0.09, 0.01]),
    }
    fixture = {
        "tokens": {name: values.tolist() for name, values in tokens.items()},
        "block": block(tokens),
        "bootstrap": bootstrap(tokens["kld"], cluster, random),
        "wilson": [[k, n, *proportion_confint(k, n, method="wilson")] for k, n in ((29, 30), (0, 7), (7, 7), (5, 12))],
        "mcnemar": [[b, c, mcnemar([[0, b], [c, 0]]).pvalue] for b, c in ((0, 0), (3, 0), (2, 9), (4, 4), (60, 95))],
    }
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fixture.items())
    sys.stdout.write("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
