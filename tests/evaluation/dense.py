"""The slow, obvious twin of the evaluator: it ranks the whole matrix again for every bias."""

from itertools import pairwise


def top(scores, seen, bias, k):
    """Each image's k best columns. A tiny loss for the unseen ones sends a tie to the seen pair."""
    return (scores + (bias - 1e-9) * (~seen).to(scores.dtype)).topk(k, dim=1).indices


def accuracies(scores, truth, seen, bias, k):
    right = (top(scores, seen, bias, k) == truth[:, None]).any(dim=1).double()
    return 100 * float(right[seen[truth]].mean()), 100 * float(right[~seen[truth]].mean())


def area(points):
    return sum((u1 - u0) * (s0 + s1) / 200 for (s0, u0), (s1, u1) in pairwise(points))


def harmonic(seen, unseen):
    return 2 * seen * unseen / (seen + unseen) if seen + unseen else 0.0


def evaluate(scores, pairs, truth, seen, k):
    infinite = 4 * float(scores.abs().max()) + 1
    right = (top(scores, seen, infinite, k) == truth[:, None]).any(dim=1) & ~seen[truth]
    true_scores = scores.gather(1, truth[:, None])[:, 0]
    gaps = sorted((scores[:, seen].topk(k, dim=1).values[:, -1] - true_scores)[right].tolist())
    biases = gaps[:: max(len(gaps) // 20, 1)] or [-infinite]
    points = [accuracies(scores, truth, seen, bias, k) for bias in [*biases, infinite]]
    metrics = {
        "auc": area(points),
        "hm": max(harmonic(*point) for point in points),
        "seen": max(point[0] for point in points),
        "unseen": max(point[1] for point in points),
    }
    for suffix, bias in (("", 0.0), ("_unseen_only", infinite)):
        hits = (pairs[top(scores, seen, bias, k)] == pairs[truth][:, None]).any(dim=1).double().mean(dim=0)
        metrics |= {f"state{suffix}": 100 * float(hits[0]), f"object{suffix}": 100 * float(hits[1])}
    return metrics
