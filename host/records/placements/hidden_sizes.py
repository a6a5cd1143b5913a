"""Choosing the sizes of the hidden clusters."""

import math
from itertools import combinations, count, islice

from cuemem.checks import check_integer
from cuemem.errors import InputError
from cuemem.records.limits import MAX_HIDDEN_CLUSTERS, MAX_RECORDS


def hidden_sizes(neurons: int, clusters: int) -> tuple[int, ...]:
    """Split ``neurons`` into pairwise coprime clusters, as Section 3.2.1 of the paper does.

    All but the last are the primes nearest the mean size, and the last is the remainder. The paper takes the
    remainder to be coprime with the others. Where it is not, the next nearest primes are tried.
    """
    neurons = check_integer("neurons", neurons, 1, MAX_RECORDS)
    clusters = check_integer("clusters", clusters, 1, MAX_HIDDEN_CLUSTERS)
    mean = neurons / clusters
    below = islice(filter(_is_prime, range(int(mean), 1, -1)), clusters + 2)
    above = islice(filter(_is_prime, count(int(mean) + 1)), clusters + 2)
    nearest = sorted([*below, *above], key=lambda prime: (abs(prime - mean), prime))[: clusters + 2]
    for primes in combinations(nearest, clusters - 1):
        last = neurons - sum(primes)
        if mean / 2 <= last <= 2 * mean and math.gcd(last, math.prod(primes)) == 1:
            return (*sorted(primes), last)
    raise InputError(f"{neurons} neurons are too few for {clusters} coprime clusters of about equal size")


def _is_prime(number: int) -> bool:
    return number > 1 and all(number % factor for factor in range(2, math.isqrt(number) + 1))
