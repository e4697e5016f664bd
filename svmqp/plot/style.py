"""What the pictures share: a shape for each class of α, and Okabe and Ito's colour-blind safe colours."""

from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#E69F00", "#009E73", "#666666"
MARKERS: dict[str, dict[str, Any]] = {
    "zero": {"marker": ".", "markersize": 7, "markeredgewidth": 0, "zorder": 2.1},
    "free": {"marker": "o", "markersize": 9, "markeredgewidth": 1.4, "markeredgecolor": "black", "zorder": 2.3},
    "bound": {"marker": "X", "markersize": 8, "markeredgewidth": 0.4, "markeredgecolor": "white", "zorder": 2.2},
}
SIZE = (7.5, 4.5)
COLOURS = BLUE, ORANGE, GREEN, "#CC79A7", "#D55E00", "#56B4E9", "#F0E442", "#000000"


def class_colours(count: int) -> list[Any]:
    """More classes than there are safe colours are spread over a rainbow."""
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return [colormaps["turbo"](place / (count - 1)) for place in range(count)]


def axes(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").subplots()


def legend(ax: Axes, handles: list[Any], title: str | None = None) -> None:
    """Beside the axes, where it hides no row."""
    ax.legend(handles=handles, title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, alignment="left")
