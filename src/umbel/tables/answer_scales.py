"""The order of the usual English answer scales, such as those of agreement and frequency."""

import re
from collections.abc import Sequence

_MOST_LEVELS = 16
# Answers that have no place on any scale.
_OFF_THE_SCALE = re.compile(
    r"(i )?(dont|do not) know|dk|not sure|unsure|(cant|cannot) (say|choose)|no (opinion|answer|response)|n ?a"
    r"|not (applicable|asked|stated|answered)|does not apply|refused?|(i )?prefer not to (say|answer)|missing|skipped"
)
_DEGREES = {
    **dict.fromkeys(("slightly", "a little", "a bit", "mildly"), 1),
    **dict.fromkeys(("somewhat", "tend to", "partly", "rather", "fairly"), 2),
    **dict.fromkeys(("moderately", "quite"), 3),
    "": 4,
    "mostly": 5,
    "very": 6,
    "strongly": 6,
    "highly": 6,
    "very strongly": 7,
    **dict.fromkeys(("completely", "totally", "extremely", "entirely", "definitely"), 8),
}
_POLES = (
    ("disagree", "agree"),
    ("dissatisfied", "satisfied"),
    ("unsatisfied", "satisfied"),
    ("unlikely", "likely"),
    ("unimportant", "important"),
    ("inaccurate", "accurate"),
    ("untrue", "true"),
    ("unhappy", "happy"),
    ("oppose", "support"),
    ("disapprove", "approve"),
    ("difficult", "easy"),
    ("bad", "good"),
)
_LADDERS = (
    "never | almost never, hardly ever | very rarely | rarely, seldom | occasionally | sometimes, some of the time"
    " | about half the time | fairly often | often, frequently | usually, most of the time"
    " | very often, very frequently | almost always, nearly always | always, all of the time, all the time",
    "never | less often | yearly, once a year | a few times a year, several times a year | less than once a month"
    ", less than monthly | monthly, once a month | a few times a month, several times a month | weekly, once a week"
    " | a few times a week, several times a week | most days | daily, every day, once a day | several times a day",
    "terrible | very poor | poor | below average | fair | average | above average | good | very good | excellent",
    "very low | low | medium, moderate | high | very high",
    "not at all | very little | a little, slightly | somewhat | moderately | quite a bit | a lot, very, very much"
    " | a great deal, extremely",
)


def _two_sided(low: str, high: str) -> dict[str, int]:
    """Also for one side alone, from "not at all important" upwards."""
    middles = ("neutral", "neither", "undecided", f"neither {high} nor {low}", f"neither {low} nor {high}")
    scale = dict.fromkeys((*middles, f"neither {high} or {low}"), 0)
    scale |= {f"not at all {high}": -8, f"not {high} at all": -8, f"not {high}": -4, f"not very {high}": -1}
    for word, sign in ((low, -1), (high, 1)):
        for degree, size in _DEGREES.items():
            scale |= dict.fromkeys((f"{degree} {word}".strip(), f"{word} {degree}".strip()), sign * size)
    return scale


_SCALES = [_two_sided(*poles) for poles in _POLES] + [
    {word.strip(): place for place, rung in enumerate(ladder.split("|")) for word in rung.split(",")}
    for ladder in _LADDERS
]


def _plain(level: str) -> str:
    """Without letter case, punctuation, or a code such as the 1 of "1 - Never"."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub("['\u2019]", "", level.casefold())))


def on_the_scale(levels: Sequence[str]) -> tuple[str, ...]:
    return tuple(level for level in levels if not _OFF_THE_SCALE.fullmatch(_plain(level)))


def usual_order(levels: Sequence[str]) -> list[str] | None:
    """From low to high, and then any that are off the scale. None unless three or more are all of one scale."""
    if len(levels) > _MOST_LEVELS or len(answers := on_the_scale(levels)) < 3:
        return None
    for scale in _SCALES:
        if all(_plain(answer) in scale for answer in answers):
            ordered = sorted(answers, key=lambda answer: scale[_plain(answer)])
            return [*ordered, *(level for level in levels if level not in answers)]
    return None
