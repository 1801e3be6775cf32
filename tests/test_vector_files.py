"""Embeddings, archives and Kaldi's models: whole, and damaged."""

import contextlib
import io
import struct
import tracemalloc
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from voxshift import Embeddings, Segments, VoxshiftError
from voxshift.io import kaldi_archive, kaldi_models
from voxshift.io.data import read_data
from voxshift.io.embeddings import read_embeddings, write_embeddings
from voxshift.io.kaldi_stream import serialised

IDS, VECTORS = ["007", "é/1"], np.array([[0.5, -1, 2], [3, 0.25, -8]])
COLUMNS = {f"x{index}": column for index, column in enumerate(VECTORS.T)}


def ark(path, text=False):
    path.write_bytes(b"".join(f"{i} ".encode() + serialised(v, text=text) for i, v in zip(IDS, VECTORS, strict=True)))


def scp(path):
    ark(path.with_name("v.ark"))
    path.write_text("007 v.ark:4\né/1 v.ark:43\n")


def npy(path):
    np.save(path, np.asfortranarray(VECTORS))
    path.with_suffix(".txt").write_text("\n".join(IDS))


def npy_folder(path):
    (path / "é").mkdir(parents=True)
    for name, vector in zip(IDS, VECTORS, strict=True):
        np.save(path / f"{name}.npy", vector[None])


WRITERS = {
    "float.ark": lambda path: write_embeddings(Embeddings.of(VECTORS, IDS), path),
    "double.ark": ark,
    "text.txt": lambda path: ark(path, text=True),
    "x.scp": scp,
    "x.npz": lambda path: np.savez(path, ids=IDS, vectors=VECTORS),
    "packed.npz": lambda path: np.savez_compressed(path, ids=np.char.encode(IDS), vectors=VECTORS),
    "x.npy": npy,
    "header.csv": lambda path: pl.DataFrame({"utt": IDS, **COLUMNS, "speaker": IDS}).write_csv(path),
    "bare.csv": lambda path: path.write_text("\ufeff007;0,5;-1;2\r\n\r\né/1;3;0,25;-8\r\n"),
    "lists.parquet": lambda path: pl.DataFrame({"id": IDS, "embedding": VECTORS.tolist()}).write_parquet(path),
    "wide.parquet": lambda path: pl.DataFrame({**COLUMNS, "id": IDS}).write_parquet(path),
    "folder": npy_folder,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_vectors(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found = read_embeddings(tmp_path / name)
    assert (found.ids.tolist(), found.vectors.tolist()) == (IDS, VECTORS.tolist())
    if name not in ("text.txt", "bare.csv"):
        assert isinstance(read_data(tmp_path / name), Segments if name == "header.csv" else Embeddings)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.ark", b"a [ 1 2 ]\nb [ 1 2 3 ]\n", "entry b.*3 dimensions, but a has 2"),
        ("x.ark", b"a [\n 1 2\n 3 4 ]\n", "not a matrix of 2 rows"),
        ("x.ark", b"a [ 1 ]\na [ 2 ]\n", "duplicate ids: a"),
        ("x.ark", b"a \0BFV \4\xff\xff\xff\x7f", "entry a.*truncated"),
        ("x.ark", b"", "holds no vectors"),
        ("x.scp", b"a copy-vector v - |\n", "line 1: commands are never run"),
        ("x.scp", b"a gone.ark:2\n", r"gone.ark \(.*line 1\)"),
        ("x.csv", b"a,1,2\nb,1,x\n", "line 2: 'x' is not a number"),
        ("x.csv", b"0.5,1,2\n", "line 1: expected an id"),
        ("x.parquet", b"PAR1", "not a readable Parquet file"),
    ],
)
def test_faults_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(VoxshiftError, match=message):
        read_embeddings(tmp_path / name)


def test_objects_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "x.npz", ids=np.array(IDS, dtype=object), vectors=VECTORS)
    with pytest.raises(VoxshiftError, match="pickled objects"):
        read_embeddings(tmp_path / "x.npz")


def test_a_lying_header_allocates_nothing(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 100)})
    (tmp_path / "x.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("vectors.npy", header.getvalue())
        archive.writestr("ids.npy", header.getvalue())
    tracemalloc.start()
    for name in ("x.npy", "x.npz"):
        with pytest.raises(VoxshiftError, match="8,000,000,000 bytes are declared"):
            read_embeddings(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_kaldi_files_of_another_tool_suit_each_other(shared):
    found = read_embeddings(shared / "formats/kaldi/xvectors.ark")
    size = sum(len(name) + 11 + 4 * 256 for name in found.ids)
    assert (found.ids[0], found.dimension) == ("ES2005a_0000-00000000-00000144", 256)
    assert size == (shared / "formats/kaldi/xvectors.ark").stat().st_size
    plda = kaldi_models.read_plda(shared / "formats/kaldi/plda")
    assert plda.transform.shape == (128, 128) and np.all(np.diff(plda.psi) <= 0)


damage = st.tuples(
    st.lists(st.tuples(st.integers(0, 999), st.sampled_from(b"\0\1\4\x7f\xff9 -[]\n")), max_size=3),
    st.integers(0, 1500),
)
reusing_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def damaged(path, changes, length):
    data = bytearray(path.read_bytes())
    for place, value in changes:
        data[place % len(data)] = value
    path.write_bytes(data[:length])
    return path


@pytest.mark.parametrize("name", list(WRITERS)[:-1])
@given(damage)
@reusing_tmp_path
def test_damaged_embeddings_are_read_or_refused_cleanly(tmp_path, name, harm):
    WRITERS[name](tmp_path / name)
    with contextlib.suppress(VoxshiftError):
        assert 0 < read_embeddings(damaged(tmp_path / name, *harm)).vectors.size < 100


def int32(value):
    return b"\4" + struct.pack("<i", value)


ONES, ROW = np.ones(1), np.ones((1, 1))
SAMPLES = [
    (kaldi_archive.read_matrices, b"a " + serialised(VECTORS, text=False) + b"b [\n 1 2\n 3 4 ]\n"),
    (kaldi_archive.read_matrices, b"a \0BCM " + struct.pack("<ffii4H", 0, 1, 2, 1, 0, 9, 99, 999) + b"\1\xff"),
    (kaldi_archive.read_alignments, b"a \0B" + int32(2) + int32(5) + int32(6) + b"b 1 2 3\n"),
    (
        kaldi_archive.read_posteriors,
        b"a \0B" + int32(1) * 3 + b"\4" + struct.pack("<f", 1) + b"b [ 1 0.5 2 1 ] [ ]\n",
    ),
    *((kaldi_models.read_plda, serialised("<Plda>", ONES, ROW, ONES, "</Plda>", text=own)) for own in (False, True)),
    (kaldi_models.read_gmm, b"<DiagGMM> <WEIGHTS> [ 1 ] <MEANS_INVVARS> [ 1 2 ] <INV_VARS> [ 1 2 ] </DiagGMM>"),
    (kaldi_models.read_gmm, b"<FullGMM> <WEIGHTS> [ 1 ] <MEANS_INVCOVARS> [ 1 2 ] <INV_COVARS> [ 2 1 2 ] </FullGMM>"),
    (
        kaldi_models.read_extractor,
        b"<IvectorExtractor> <w> [ ] <w_vec> [ 1 ] <M> 1 [ 1 2 ] "
        b"<SigmaInv> [ 1 ] <IvectorOffset> 9 </IvectorExtractor>",
    ),
]


@pytest.mark.parametrize(("reader", "content"), SAMPLES, ids=[reader.__name__ for reader, _ in SAMPLES])
@given(damage)
@reusing_tmp_path
def test_damaged_kaldi_files_are_read_or_refused_cleanly(tmp_path, reader, content, harm):
    def read(path):
        found = reader(path)
        return list(found) if reader.__module__ == kaldi_archive.__name__ else list(vars(found))

    (tmp_path / "x").write_bytes(content)
    assert read(tmp_path / "x")
    with contextlib.suppress(VoxshiftError):
        assert len(read(damaged(tmp_path / "x", *harm))) < 10
