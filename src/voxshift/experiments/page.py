"""An experiment's results as Markdown tables and SVG plots."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from matplotlib import rc_context
from matplotlib.figure import Figure

from voxshift.experiments.lab import Result
from voxshift.metrics.significance import Change
from voxshift.metrics.uncertainty import Interval
from voxshift.report.plots import COLOURS

EER = "eer_percent"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @property
    def markdown(self) -> str:
        lines = (self.header, ["---"] * len(self.header), *self.rows)
        return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


@dataclass(frozen=True)
class Plot:
    title: str
    svg: str


Part = Table | Plot


def figure(result: Result, name: str = EER) -> str:
    """A figure with its 95% interval."""
    interval, places = Interval.of(result.draws[name]), 1 if name == EER else 2
    return f"{result.figures[name]:.{places}f} ({interval.low:.{places}f} to {interval.high:.{places}f})"


def change(result: Result, baseline: Result) -> str:
    """The difference of the EERs, with its 95% interval over shared draws."""
    if result is baseline:
        return "baseline"
    found = Change.of(result.figures[EER] - baseline.figures[EER], baseline.draws[EER], result.draws[EER])
    return f"{found.value:+z.1f} ({found.low:+z.1f} to {found.high:+z.1f})"


def compared(title: str, columns: Mapping[str, Mapping[str, Result]], *, cost: bool = True) -> Table:
    """`columns` has each system's result in each condition. Changes are from the first system."""
    figures = ("EER %", "change", "min DCF")[: 2 + cost]

    def cells(results: Mapping[str, Result], system: str) -> list[str]:
        own, first = results[system], next(iter(results.values()))
        return [figure(own), change(own, first), f"{own.figures['min_dcf']:.3f}"][: len(figures)]

    return Table(
        title,
        ["system", *(f"{name} {own}".strip() for name in columns for own in figures)],
        [
            [system, *(cell for results in columns.values() for cell in cells(results, system))]
            for system in next(iter(columns.values()))
        ],
    )


def curves(
    title: str, across: str, lines: Mapping[str, Mapping[int, Result]], levels: Mapping[str, Result]
) -> Iterable[Part]:
    """EER against an amount, as a table and as a plot in which `levels` are dashed lines."""
    amounts = sorted({amount for line in lines.values() for amount in line})
    rows = [[name, *(figure(line[own]) if own in line else "" for own in amounts)] for name, line in lines.items()]
    yield Table(title, [across, *map(str, amounts)], rows)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "voxshift", "text.parse_math": False}):
        canvas, text = Figure((6.4, 3.2), layout="constrained"), io.StringIO()
        axes, colours = canvas.add_subplot(xlabel=across, ylabel="EER (%)"), iter(COLOURS)
        for name, line in lines.items():
            axes.plot(list(line), [own.figures[EER] for own in line.values()], ".-", color=next(colours), label=name)
        for name, level in levels.items():
            axes.axhline(level.figures[EER], linestyle="--", linewidth=1, color=next(colours), label=name)
        axes.spines[["top", "right"]].set_visible(False)
        canvas.legend(loc="outside right upper", frameon=False)
        canvas.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    yield Plot(title, text.getvalue())
