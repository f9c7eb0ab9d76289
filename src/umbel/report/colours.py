"""A colour for each cluster. The first seven stay distinct for most colour-blind readers (Okabe and Ito)."""

import colorsys

_FIRST = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5cc2", "#8c7a1f", "#4d5b68", "#a3324f")
COLOURS = 200
_GOLDEN_TURN = 0.381966


def colour(cluster: int) -> str:
    if not cluster:
        return "#8d97a1"
    cluster = (cluster - 1) % COLOURS + 1
    if cluster <= len(_FIRST):
        return _FIRST[cluster - 1]
    parts = colorsys.hls_to_rgb(cluster * _GOLDEN_TURN % 1, 0.36 + 0.11 * (cluster % 3), 0.6)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)
