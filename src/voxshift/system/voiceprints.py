"""The voiceprint store: one SQLite file of people's vectors.

The vectors are the extractor's, before the back end, so they outlive adaptation and calibration. Every change is one
transaction. The rollback journal is used, not the write-ahead log, which would keep old pages after a deletion.
"""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxshift.data import Embeddings
from voxshift.data.labels import strings
from voxshift.errors import VoxshiftError, listing
from voxshift.io.files import PathLike

FORMAT = 1

_APPLICATION = int.from_bytes(b"VOXP")
_WAIT = 60  # seconds, for another writer to finish
_LABELS = ("seconds", "speech_seconds", "gender", "language", "phrase", "channel")  # those that a back end may read
_SCHEMA = (
    "CREATE TABLE extractor (fingerprint TEXT NOT NULL, dimension INTEGER NOT NULL)",
    "CREATE TABLE recordings (person TEXT NOT NULL, vector BLOB NOT NULL, labels TEXT NOT NULL)",
    "CREATE INDEX by_person ON recordings (person)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_creating = threading.Lock()  # closing any descriptor of a file drops the locks that other threads hold on it


@dataclass(frozen=True)
class Voiceprints:
    """A store by its path. Each call opens it afresh, so threads and processes can share one."""

    path: PathLike

    def add(self, vectors: Embeddings, *, replace: bool = False) -> None:
        """Store each vector under its `speaker`, unless it is there already. `replace` drops their earlier ones."""
        people, rows = vectors.label("speaker"), vectors.vectors.astype("<f4")
        kept = {name: vectors.labels[name] for name in _LABELS if name in vectors.labels}
        self._create()
        with self._open(write=True) as store:
            if self._is_blank(store):
                Path(self.path).chmod(0o600)
                for statement in _SCHEMA:
                    store.execute(statement)
                store.execute("INSERT INTO extractor VALUES (?, ?)", (vectors.fingerprint, vectors.dimension))
            self._require_extractor(store, vectors.fingerprint, vectors.dimension)
            if replace:
                store.executemany("DELETE FROM recordings WHERE person = ?", [(name,) for name in set(people)])
            store.executemany(
                "INSERT INTO recordings SELECT :person, :vector, :labels "
                "WHERE NOT EXISTS (SELECT 1 FROM recordings WHERE person = :person AND vector = :vector)",
                (
                    {
                        "person": person,
                        "vector": rows[row].tobytes(),
                        "labels": json.dumps({name: values[row] for name, values in kept.items()}),
                    }
                    for row, person in enumerate(people)
                ),
            )
            store.execute("COMMIT")
            if replace:
                store.execute("VACUUM")

    def check(self, fingerprint: str, dimension: int) -> None:
        """Refuse, before the work is done, an existing file that could not take this extractor's vectors."""
        if Path(self.path).exists():
            with self._open() as store:
                if not self._is_blank(store):
                    self._require_extractor(store, fingerprint, dimension)

    def read(self, fingerprint: str, dimension: int, person: str | None = None) -> Embeddings:
        """The vectors of one person or of everybody, with names as the label `speaker`."""
        with self._open() as store:
            rows = []
            if not self._is_blank(store):
                self._require_extractor(store, fingerprint, dimension)
                where, values = ("", ()) if person is None else ("WHERE person = ?", (person,))
                rows = store.execute(f"SELECT person, vector, labels FROM recordings {where}", values).fetchall()
        if person is not None and not rows:
            raise VoxshiftError(f"'{person}' is not enrolled in {self.path}")
        try:
            vectors = np.frombuffer(b"".join(row[1] for row in rows), "<f4").reshape(len(rows), dimension)
            stored = [json.loads(row[2]) for row in rows]
            labels = {name: strings(own.get(name) for own in stored) for name in set().union(*stored)}
        except (ValueError, TypeError, AttributeError) as error:
            raise VoxshiftError(f"{self.path} is damaged") from error
        labels["speaker"] = strings(row[0] for row in rows)
        ids = strings(f"{row[0]} #{index}" for index, row in enumerate(rows, 1))
        return Embeddings(ids, vectors, labels, fingerprint, str(self.path)).checked()

    def people(self) -> dict[str, int]:
        """Each name, in order, with its number of recordings."""
        with self._open() as store:
            query = "SELECT person, count(*) FROM recordings GROUP BY person ORDER BY person"
            return {} if self._is_blank(store) else dict(store.execute(query).fetchall())

    def delete(self, people: Sequence[str]) -> None:
        """Remove all of these people, or none if one is unknown.

        The file is then rebuilt, since copies of a row can linger in pages that SQLite has split. That happens even
        if a name is unknown, so that repeating an interrupted deletion completes it.
        """
        with self._open(write=True) as store:
            blank, query = self._is_blank(store), "DELETE FROM recordings WHERE person = ?"
            unknown = [name for name in dict.fromkeys(people) if blank or not store.execute(query, (name,)).rowcount]
            store.execute("ROLLBACK" if unknown else "COMMIT")
            store.execute("VACUUM")
        if unknown:
            raise VoxshiftError(f"not enrolled in {self.path}: {listing(unknown)}. Nobody was deleted")

    def _create(self) -> None:
        try:
            with _creating, suppress(FileExistsError):
                Path(self.path).touch(0o600, exist_ok=False)  # SQLite gives the journal the same mode
        except OSError as error:
            raise VoxshiftError(f"cannot write {self.path}: {error.strerror}") from error

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A connection inside a transaction, which is rolled back unless it is committed."""
        path = Path(self.path).absolute()
        try:
            if not path.is_file():
                raise VoxshiftError(f"there is no voiceprint store {self.path}: `enrol` makes one")
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", _WAIT, isolation_level=None, uri=True)) as store:
                if write:
                    for setting in ("secure_delete = ON", "temp_store = MEMORY", "synchronous = EXTRA"):
                        store.execute(f"PRAGMA {setting}")
                store.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield store
        except (sqlite3.OperationalError, OSError) as error:
            raise VoxshiftError(f"cannot use the voiceprint store {self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise VoxshiftError(f"{self.path} is damaged, or is not a voiceprint store") from error
        except UnicodeEncodeError as error:
            raise VoxshiftError(f"the name {error.object!r} is not valid text") from error

    def _is_blank(self, store: sqlite3.Connection) -> bool:
        """Whether nothing was ever committed. Anything but that or a store that we can read is refused."""
        application, version = (
            store.execute(f"PRAGMA {own}").fetchone()[0] for own in ("application_id", "user_version")
        )
        if application != _APPLICATION and (application or store.execute("SELECT 1 FROM sqlite_master").fetchone()):
            raise VoxshiftError(f"{self.path} is a database, but not a voiceprint store")
        if version > FORMAT:
            raise VoxshiftError(
                f"{self.path} has store format {version}, and this voxshift reads up to {FORMAT}: upgrade it"
            )
        return not application

    def _require_extractor(self, store: sqlite3.Connection, fingerprint: str, dimension: int) -> None:
        if not (own := store.execute("SELECT fingerprint, dimension FROM extractor").fetchone()):
            raise VoxshiftError(f"{self.path} is damaged")
        if own != (fingerprint, dimension):
            sizes = f" ({own[1]} dimensions, not {dimension})" * (own[1] != dimension)
            raise VoxshiftError(
                f"{self.path} holds the vectors of another extractor than the model's{sizes}: "
                "use the model that enrolled them, or enrol again in a new store"
            )
