"""Running the papers' experiments, and writing their pages."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from voxshift.compute.resources import running
from voxshift.errors import VoxshiftError, listing
from voxshift.experiments import channels, domain_mismatch, passphrase, sre16
from voxshift.experiments.corpora import read_corpora
from voxshift.experiments.lab import Lab
from voxshift.experiments.page import Part, Table
from voxshift.io.files import PathLike, atomic, output_folder
from voxshift.system.work import Work

_log = logging.getLogger(__name__)

PAPERS: Mapping[str, Callable[[Lab], Iterable[Part]]] = {
    "domain-mismatch": domain_mismatch.run,
    "sre16": sre16.run,
    "passphrase": passphrase.run,
    "channels": channels.run,
}


def reproduce(
    *papers: str,
    corpora: PathLike,
    output: PathLike,
    sizes: Mapping[str, Any] | None = None,
    work: PathLike | None = None,
    jobs: int | None = None,
    device: str = "cpu",
) -> list[Path]:
    """Rerun the papers' experiments, by default all that `corpora` has lists for, and return a Markdown page for each.

    `corpora` is the benchmark's folder or a TOML file. Stages are kept in `work`, by default OUTPUT/work, under names
    that change with their audio, labels and settings. It holds voice data: delete it when no rerun is needed.
    """
    if unknown := [name for name in papers if name not in PAPERS]:
        raise VoxshiftError(f"there is no paper '{unknown[0]}'. The papers are {listing(PAPERS)}")
    lists = read_corpora(corpora, sizes or {})
    present = [name for name in PAPERS if getattr(lists, name.replace("-", "_"))]
    chosen = list(dict.fromkeys(papers or present or PAPERS))
    if absent := [name for name in chosen if name not in present]:
        raise VoxshiftError(f"{corpora} names no lists for {listing(absent)}")
    folder = output_folder(output, [f"{name}.md" for name in chosen], [corpora])
    lab = Lab(lists, Work.at(work or folder / "work"))
    with running(jobs, device):
        return [_written(name, lab, folder) for name in chosen]


def _written(paper: str, lab: Lab, folder: Path) -> Path:
    sizes = ", ".join(f"{name} = {value}" for name, value in asdict(lab.sizes).items())
    sections = [f"# {paper}", f"Sizes: {sizes}.", "Brackets hold 95% intervals over draws of speakers."]
    plots: dict[str, str] = {}
    for part in PAPERS[paper](lab):
        _log.info("%s: %s", paper, part.title)
        if isinstance(part, Table):
            sections += [f"## {part.title}", part.markdown]
        else:
            name = f"{paper}-{len(plots) + 1}.svg"
            plots[name] = part.svg
            sections += [f"![{part.title}]({name})", f"*{part.title}*"]
    for name, text in {**plots, f"{paper}.md": "\n\n".join(sections) + "\n"}.items():
        with atomic(folder / name) as file:
            file.write(text.encode())
    return folder / f"{paper}.md"
