"""No password is shown, however its address is spelled, and an address with none stays as it is."""

import random

import pytest

from umbel.core.errors import UmbelError
from umbel.core.secrets import without_passwords


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("postgresql://host/db?pass%77ord=x", "postgresql://host/db"),
        ("postgresql://host/db?%70ASSWORD=x&sslmode=require", "postgresql://host/db?sslmode=require"),
        ("postgresql://host/db?user=me&sslpassword=a&b&password=c@d", "postgresql://host/db?user=me"),
        ("postgresql://host:5432/db?password=a@b c", "postgresql://host:5432/db"),
        ("postgresql://me:12/pw?x@host", "postgresql://me@host"),
        ("postgresql://me:12/pw?x=1@host:5432/db", "postgresql://me@host:5432/db"),
        ("postgresql://me:pw?password=x@host/db", "postgresql://me@host/db"),
        ("postgresql://me:p@ss word@host/db", "postgresql://me@host/db"),
        ("postgresql://me:12 34@host/db", "postgresql://me@host/db"),
        ("postgresql://me@corp:pw@host/db?user=a@b", "postgresql://me@corp@host/db?user=a@b"),
        ("postgresql://:pw@[::1]:5432/db", "postgresql://@[::1]:5432/db"),
        ("postgresql:/me:pw@host/db", "postgresql:/me@host/db"),
        ("https://me:pa/ss@host/@bob.rss", "https://me@host/@bob.rss"),
        ("https://me:12/pw?x@host/feed", "https://me@host/feed"),
        ("Cannot read mysql://me:a b@host/db. Ask me@work.", "Cannot read mysql://me@host/db. Ask me@work."),
        ("Not 'postgresql://host/db?password=x', then.", "Not 'postgresql://host/db', then."),
        ("host=h password='a b' dbname=d", "host=h  dbname=d"),
    ],
)
def test_a_password_is_taken_out(address, shown):
    assert without_passwords(address) == shown == without_passwords(shown)


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://host:5432/db?user=me@corp",
        "postgresql://me@host:5432,other:5433/db?sslmode=require",
        "postgresql://[::1]:5432/db",
        "https://host:8080/@bob.rss",
        "https://host:8080/feed?mail=a@b.org",
        "https://host/a:b@c",
        "Cannot connect to postgresql://host:5432: ask admin@corp.",
        "postgresql://host:5432/db has no table a@b.",
        "https://host: write to a@b.org",
        "sqlite:///C:/me@work/a.db",
    ],
)
def test_an_address_with_no_password_stays(text):
    assert without_passwords(text) == text


def test_no_part_of_a_random_password_is_shown():
    draw = random.Random(0)
    for _ in range(3000):
        password = "".join(draw.choices(["ZZ", "77", *"@/?:&#%=;,."], k=draw.randint(1, 6)))
        address = f"postgresql://me:{password}@host:5432/db{draw.choice(['', '?sslmode=require'])}"
        for text in (address, f"Cannot read {address} today."):
            assert str(UmbelError(text)) == text.replace(f":{password}@", "@", 1)
