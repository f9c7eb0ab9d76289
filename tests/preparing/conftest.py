import numpy as np
import pandas as pd
import pytest


def _with_blanks(frame, names, random):
    return frame.assign(**{name: frame[name].mask(random.random(len(frame)) < 0.15) for name in names})


@pytest.fixture
def orders():
    """With ties, blanks, and customers who are not in `customers`."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "customer": random.integers(1, 46, 300),
            "item": random.choice(["jam", "oil", "tea", "rye"], 300),
            "amount": random.integers(1, 30, 300) / 2,
            "count_of": random.integers(1, 9, 300),
        }
    )
    return _with_blanks(frame, ["customer", "item", "amount"], random)


@pytest.fixture
def customers():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "customer": random.permutation(np.arange(6, 56)),
            "town": random.choice(["Bled", "Brno", "Linz"], 50),
            "age": random.integers(18, 80, 50).astype(float),
        }
    )
    return _with_blanks(frame, ["town", "age"], random)
