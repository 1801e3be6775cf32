"""Commands that enrol people and decide who is speaking."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from voxshift.cli import app as options
from voxshift.cli.app import app
from voxshift.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from voxshift.api.verification import Decision

Store = Annotated[Path, Parameter(help="The file of voiceprints.")]
Recording = Annotated[str, Parameter(help="An audio file, a table of one row, or an id of --embeddings.")]
MinSpeech = Annotated[float | None, Parameter(help="The least speech in a recording, in seconds. Default: 0.3.")]


@dataclass(frozen=True, kw_only=True)
class _OpenSet(options.OperatingPoint):
    prior: Annotated[float | None, Parameter(help="The prior that the speaker is enrolled. Default: 0.01.")] = None


@app.command(sort_key=10)
def enrol(
    model: options.Model,
    store: Store,
    /,
    *recordings: Annotated[str, Parameter(name="DATA", help="Audio files, tables, folders or ids of --embeddings.")],
    person: Annotated[str | None, Parameter(help="Who speaks. By default, the `speaker` column or subfolder.")] = None,
    replace: Annotated[bool, Parameter(help="Drop these people's earlier recordings.")] = False,
    min_speech: MinSpeech = None,
    vectors: options.Vectors = options.Vectors(),
    jobs: options.Jobs = None,
    as_json: options.Json = False,
) -> None:
    """Add people's recordings to a voiceprint store, which is made if need be."""
    from voxshift.api import verification

    counts = verification.enrol(
        model,
        store,
        *recordings,
        person=person,
        replace=replace,
        min_speech=_or_default(min_speech),
        jobs=jobs,
        **vars(vectors),
    )
    _print_people(counts, as_json)


@app.command(sort_key=11)
def verify(
    model: options.Model,
    store: Store,
    person: Annotated[str, Parameter(help="Who the speaker claims to be.")],
    recording: Recording,
    /,
    *,
    point: options.OperatingPoint = options.OperatingPoint(),
    min_speech: MinSpeech = None,
    vectors: options.Vectors = options.Vectors(),
    as_json: options.Json = False,
) -> None:
    """Decide whether a recording is of a person. Exits with 0 to accept, 1 to reject and 2 on an error."""
    from voxshift.api import verification

    decision = verification.verify(
        model, store, person, recording, min_speech=_or_default(min_speech), **point.arguments(), **vars(vectors)
    )
    _finish(decision, f"{'accept' if decision else 'reject'} {person}", as_json)


@app.command(sort_key=12)
def identify(
    model: options.Model,
    store: Store,
    recording: Recording,
    /,
    *,
    point: _OpenSet = _OpenSet(),
    min_speech: MinSpeech = None,
    vectors: options.Vectors = options.Vectors(),
    as_json: options.Json = False,
) -> None:
    """Name the enrolled person who speaks in a recording. Exits with 0, with 1 for nobody and 2 on an error."""
    from voxshift.api import verification

    decision = verification.identify(
        model, store, recording, min_speech=_or_default(min_speech), **point.arguments(), **vars(vectors)
    )
    _finish(decision, decision.person or "nobody", as_json)


@app.command(sort_key=13)
def people(store: Store, /, *, as_json: options.Json = False) -> None:
    """List the people in a voiceprint store."""
    from voxshift.api import verification

    _print_people(verification.people(store), as_json)


@app.command(sort_key=14)
def forget(store: Store, /, *names: Annotated[str, Parameter(name="PERSON", help="Who to delete.")]) -> None:
    """Delete people from a voiceprint store, for good."""
    from voxshift.api import verification

    verification.forget(store, *names)


def _or_default(min_speech: float | None) -> float:
    """The default is looked up late, so that `--help` need not import the API."""
    from voxshift.api.verification import MIN_SPEECH

    return MIN_SPEECH if min_speech is None else min_speech


def _print_people(counts: dict[str, int], as_json: bool) -> None:
    if as_json:
        print_json(counts)
    else:
        print_table([["person", "recordings"], *([name, f"{count:,}"] for name, count in counts.items())])


def _finish(decision: "Decision", verdict: str, as_json: bool) -> None:
    if as_json:
        print_json(asdict(decision))
    elif decision.llr is None:
        print(printable(f"{verdict}: {decision.reason}"))
    else:
        print(printable(f"{verdict}: log-likelihood ratio {decision.llr:.2f}, threshold {decision.threshold:.2f}"))
        if decision.candidates:
            print_table([["closest", "LLR"], *([name, f"{llr:.2f}"] for name, llr in decision.candidates)])
    if not decision:
        raise SystemExit(1)
