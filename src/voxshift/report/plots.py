"""Plots as SVG. No name or label of the user's is drawn in them: those stay in the page, as escaped text."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from voxshift.compute.arrays import Floats, Mask
from voxshift.metrics import Cost, Roc

# Okabe and Ito's colours, which most colour-blind readers can tell apart, and three more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999933", "#332288")

_GREY = "#8a929b"
_PERCENTS = np.array([0.001, 0.01, 0.1, 1, 2, 5, 10, 20, 40, 60, 80, 95])
_MOST_POINTS = 2000
_HUGE = 1e6  # scores beyond this, such as stand-ins for infinity, do not stretch an axis


@dataclass(frozen=True, eq=False)
class Scored:
    """One system's scores, sorted once for all plots."""

    roc: Roc
    ordered: tuple[Floats, ...]  # of the targets, and of the non-targets
    running: tuple[Floats, ...]  # the share of each kind that lies before each of those, and then 1

    @classmethod
    def of(cls, scores: Floats, target: Mask, weights: Floats | None) -> "Scored":
        ordered, running = [], []
        for own in (target, ~target):
            ordered.append(np.sort(scores[own]).astype(float))
            mass = np.ones(len(ordered[-1])) if weights is None else weights[own][np.argsort(scores[own])]
            running.append(np.append(0, np.cumsum(mass)) / mass.sum())
        return cls(Roc.of(scores, target, weights), tuple(ordered), tuple(running))

    def below(self, levels: Floats) -> Floats:
        """(2, levels): the shares of targets and of non-targets under each level."""
        return np.array(
            [run[np.searchsorted(own, levels)] for own, run in zip(self.ordered, self.running, strict=True)]
        )

    @property
    def span(self) -> tuple[float, float]:
        """A range that holds nearly all finite scores of both kinds."""
        finite = [own[np.abs(own) < _HUGE] for own in self.ordered]
        ends = [own[index] for own in finite if len(own) for index in (len(own) // 500, -1 - len(own) // 500)] or [0]
        margin = 0.05 * (max(ends) - min(ends)) or 1
        return min(ends) - margin, max(ends) + margin


def det(systems: Sequence[Scored]) -> str:
    """Detection error trade-off, with a dot at each equal error rate."""

    def deviates(rates: Floats) -> Floats:
        return np.asarray(ndtri(rates.clip(1e-9, 1 - 1e-9)))

    def draw(axes: Axes) -> None:
        for own, colour in zip(systems, cycle(COLOURS)):
            misses, false_accepts = own.roc.curve
            along = deviates(misses) - deviates(false_accepts)  # rises along the curve
            kept = np.searchsorted(along, np.linspace(along[0], along[-1], _MOST_POINTS)).clip(1, len(along) - 1)
            corners = np.union1d(kept - 1, kept)
            steps = np.union1d(corners, np.linspace(corners[:-1], corners[1:], 8))  # ties are straight in rates only
            x, y = (deviates(np.interp(steps, np.arange(len(along)), rates)) for rates in (false_accepts, misses))
            axes.plot(x, y, color=colour)
            axes.plot(*deviates(np.full(2, own.roc.eer)), "o", color=colour, markersize=4)
        eers = [own.roc.eer for own in systems]
        shown = _PERCENTS[(0 if min(eers) < 0.003 else 1 if min(eers) < 0.03 else 2) : -3 if max(eers) < 0.05 else None]
        ticks, labels = deviates(shown / 100), [f"{own:g}" for own in shown]
        axes.axline((0, 0), slope=1, color=_GREY, linewidth=0.7, linestyle=":")
        axes.set_xticks(ticks, labels)
        axes.set_yticks(ticks, labels)
        axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])

    return _svg(draw, "False accepts (%)", "Misses (%)")


def distribution(own: Scored, colour: str, costs: Sequence[Cost]) -> str:
    def draw(axes: Axes) -> None:
        edges = np.linspace(*own.span, 61)
        for shares, shade in zip(np.diff(own.below(edges)), (colour, _GREY), strict=True):
            axes.stairs(100 * shares, edges, fill=True, color=shade, alpha=0.6)
        for cost in costs:
            axes.axvline(cost.threshold, color="black", linewidth=0.8, linestyle="--")
        axes.set(xlim=own.span)

    return _svg(draw, "Score", "Trials of each kind (%)", height=2.5)


def tippett(systems: Sequence[Scored]) -> str:
    def draw(axes: Axes) -> None:
        spans = np.array([own.span for own in systems])
        narrowest = spans[np.argmin(spans[:, 1] - spans[:, 0])]  # which a wild system must not squeeze into a line
        reach = 1.5 * (narrowest[1] - narrowest[0])
        levels = np.linspace(max(spans.min(), narrowest[0] - reach), min(spans.max(), narrowest[1] + reach), 400)
        for own, colour in zip(systems, cycle(COLOURS)):
            for shares, style in zip(own.below(levels), ("-", "--"), strict=True):
                axes.plot(levels / np.log(10), 100 * (1 - shares), style, color=colour)
        axes.axvline(0, color=_GREY, linewidth=0.8)

    return _svg(draw, "Log10 likelihood ratio", "Trials at or above it (%)")


def bayes_error(systems: Sequence[Scored]) -> str:
    """Actual and minimum normalised costs over a range of priors."""

    def draw(axes: Axes) -> None:
        odds = np.linspace(-7.5, 5, 126)
        costs = [Cost(1 / (1 + np.exp(-own))) for own in odds]
        for own, colour in zip(systems, cycle(COLOURS)):
            rejected = own.below(-odds).T
            actual = [cost.of(rates[0], 1 - rates[1]) / cost.blind for cost, rates in zip(costs, rejected, strict=True)]
            axes.plot(odds, actual, color=colour)
            axes.plot(odds, [own.roc.hull.min_cost(cost) / cost.blind for cost in costs], "--", color=colour)
        priors = np.array([0.001, 0.01, 0.1, 0.5, 0.9, 0.99])
        axes.set_xticks(np.log(priors / (1 - priors)), [f"{own:g}" for own in priors])
        axes.axhline(1, color=_GREY, linewidth=0.8)
        axes.set(ylim=(0, 1.25), xlim=odds[[0, -1]])

    return _svg(draw, "Prior of a target", "Normalised detection cost")


def ratios(values: Floats, novel: float) -> str:
    def draw(axes: Axes) -> None:
        shown = np.log2(values.clip(1e-12))
        axes.plot(np.arange(1, len(values) + 1), shown, ".-", color=COLOURS[0], markersize=4)
        axes.axhline(0, color=_GREY, linewidth=0.8)
        axes.axhline(np.log2(novel), color=COLOURS[1], linewidth=0.8, linestyle="--")
        ticks = np.arange(np.floor(np.clip(shown.min(), -6, 0)), np.ceil(max(shown.max(), np.log2(novel))) + 1)
        axes.set_yticks(ticks, [f"{2**own:,.0f}" if own >= 0 else f"1/{2**-own:.0f}" for own in ticks])
        axes.set(ylim=(ticks[0] - 0.2, ticks[-1] + 0.2))

    return _svg(draw, "Direction, strongest first", "Variance over the training set's")


def shift(coordinates: Floats) -> str:
    def draw(axes: Axes) -> None:
        points = coordinates[:: -(-len(coordinates) // _MOST_POINTS)]
        axes.axvspan(-2, 2, color=_GREY, alpha=0.15, linewidth=0)
        axes.axhspan(-2, 2, color=_GREY, alpha=0.15, linewidth=0)
        axes.plot(*points.T, "o", color=COLOURS[0], markersize=3, alpha=0.5, markeredgewidth=0)
        axes.plot(0, 0, "+", color="black", markersize=10)
        axes.plot(*coordinates.mean(axis=0), "X", color=COLOURS[1], markersize=9, markeredgecolor="white")

    return _svg(draw, "Along the shift of the mean", "Along the strongest new direction")


def singular_values(values: Mapping[str, Floats]) -> str:
    def draw(axes: Axes) -> None:
        lines = [axes.plot(np.arange(1, len(own) + 1), own, ".-")[0] for own in values.values()]
        axes.legend(lines, list(values), frameon=False)
        axes.set_ylim(bottom=0)

    return _svg(draw, "Direction", "Singular value")


def cosines(matrix: Floats, rows: str, columns: str) -> str:
    def draw(axes: Axes) -> None:
        axes.grid(visible=False)
        across, up = (np.arange(size + 1) + 0.5 for size in matrix[:50, :50].shape[::-1])
        axes.pcolormesh(across, up, np.abs(matrix[:50, :50]), cmap="Greys", vmin=0, vmax=1)
        axes.invert_yaxis()

    return _svg(draw, columns, rows)


def _svg(draw: Callable[[Axes], None], across: str, up: str, height: float = 3.7) -> str:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "voxshift", "text.parse_math": False})
        figure, text = Figure((4.2, height), layout="constrained"), io.StringIO()
        axes = figure.add_subplot(xlabel=across, ylabel=up, axisbelow=True)
        axes.grid(color="#e6e9ed", linewidth=0.7)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
        draw(axes)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
