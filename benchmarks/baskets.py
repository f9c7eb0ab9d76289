"""Frequent itemsets against mlxtend's FP-growth, on the groceries."""

import sys

from mlxtend.frequent_patterns import fpgrowth
from mlxtend.preprocessing import TransactionEncoder
from pandas import DataFrame

import umbel
from benchmarks.real import DATA
from benchmarks.timing import best_of, verdict


def main():
    path = DATA / "groceries" / "groceries.csv"
    encoder, baskets = TransactionEncoder(), [line.split(",") for line in path.read_text().splitlines()]
    ticks = DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    # Umbel's time has the reading and the rules in it. The peer's has only the search.
    (ours, found), (theirs, peer) = best_of(
        5, lambda: umbel.baskets(path, min_support=0.001, min_confidence=0.8), lambda: fpgrowth(ticks, 0.001)
    )
    is_met = theirs >= 5 * ours and found.summary["itemsets"] == len(peer)
    print(
        f"{len(peer):,} itemsets: {ours:.3f} s against {theirs:.2f} s, {theirs / ours:.1f} times (5)  {verdict(is_met)}"
    )
    return is_met


if __name__ == "__main__":
    sys.exit(not main())
