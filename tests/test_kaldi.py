"""Import, export and the readers, against Kaldi's own programs where they are on the PATH."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from helpers import all_trials, recipe, two_domains, unlabelled
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import voxshift
from voxshift import Trials, VoxshiftError
from voxshift.api.kaldi import export_kaldi, import_kaldi
from voxshift.io import kaldi_archive, kaldi_models
from voxshift.io.embeddings import read_embeddings, write_embeddings
from voxshift.io.kaldi_stream import serialised
from voxshift.io.pairs import read_scores, write_trials

ROUNDING = {"rtol": 2e-5, "atol": 1e-4}  # Kaldi keeps vectors in single precision, and prints six or seven digits
CLASSIC = recipe({"step": "lda", "dimension": 10}, "length-norm", "plda")


@pytest.fixture
def kaldi(tmp_path, monkeypatch):
    """Runs a script of Kaldi's programs in the test's folder."""
    if not shutil.which("ivector-plda-scoring"):
        pytest.skip("Kaldi's programs are not on the PATH")
    monkeypatch.chdir(tmp_path)

    def run(script):
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture
def domains(tmp_path, rng):
    sets = dict(zip(("train", "adapt", "vectors"), two_domains(rng), strict=True))
    for name, own in sets.items():
        write_embeddings(own, tmp_path / f"{name}.ark")
    write_trials(all_trials(sets["vectors"].take(slice(60))), tmp_path / "trials")
    return [replace(own, vectors=own.vectors.astype(np.float32)) for own in sets.values()]


def ready(name, mean="mean.vec"):
    return (
        f"'ark:ivector-subtract-global-mean {mean} ark:{name}.ark ark:- | transform-vec lda ark:- ark:- | "
        "ivector-normalize-length ark:- ark:- |'"
    )


def speakers(data):
    return {name: list(data.ids[data.label("speaker") == name]) for name in dict.fromkeys(data.label("speaker"))}


def write_map(path, models):
    path.write_text("".join(f"{name} {' '.join(ids)}\n" for name, ids in models.items()))


@pytest.fixture
def trained(kaldi, domains, tmp_path):
    """Kaldi's mean.vec, lda and plda."""
    write_map(tmp_path / "spk2utt", speakers(domains[0]))
    kaldi(f"""
        awk '{{for (i = 2; i <= NF; i++) print $i, $1}}' spk2utt >utt2spk
        ivector-mean ark:train.ark mean.vec
        ivector-compute-lda --dim=10 'ark:ivector-subtract-global-mean ark:train.ark ark:- |' ark:utt2spk lda
        ivector-compute-plda ark:spk2utt {ready("train")} plda
        cut -d' ' -f1,2 trials >pairs
    """)


@pytest.mark.parametrize(("text", "rescale"), [(False, True), (True, False)])
def test_an_imported_model_scores_as_kaldi_does(kaldi, trained, cli, text, rescale):
    option = f"--normalize-length={str(rescale).lower()}"
    kaldi(f"ivector-plda-scoring {option} plda {ready('vectors')} {ready('vectors')} pairs theirs")
    if text:
        kaldi("ivector-copy-plda --binary=false plda plda; copy-matrix --binary=false lda lda")
    cli("import", "--plda=plda", "--mean=mean.vec", "--transform=lda", "-o", "m.vox", *["--no-rescale"] * (not rescale))
    cli("score", "m.vox", "vectors.ark", "--trials=trials", "-o", "ours")
    np.testing.assert_allclose(read_scores("ours").values, read_scores("theirs").values, **ROUNDING)


def test_enrolment_is_kaldis_mean_of_the_normalised_vectors(kaldi, trained, domains, tmp_path):
    models = {name: ids[: 1 + index % 4] for index, (name, ids) in enumerate(speakers(domains[2]).items())}
    write_map(tmp_path / "models", models)
    trials = Trials.of(*zip(*((name, test) for name in models for test in domains[2].ids[4::25]), strict=True))
    write_trials(trials, "pairs")
    kaldi(f"""
        ivector-mean ark:models ark:vectors.ark ark:enrol.ark ark:counts
        ivector-plda-scoring --num-utts=ark:counts plda {ready("enrol")} {ready("vectors")} pairs theirs
    """)
    ours = voxshift.score(import_kaldi("plda", mean="mean.vec", transform="lda"), "vectors.ark", trials, enrol=models)
    np.testing.assert_allclose(ours.values, read_scores("theirs").values, **ROUNDING)


@pytest.mark.parametrize(("within", "between"), [(0.3, 0.7), (0.75, 0.25)])
def test_adaptation_matches_kaldis(kaldi, trained, within, between):
    scales = f"--within-covar-scale={within} --between-covar-scale={between}"
    kaldi(f"""
        ivector-mean ark:adapt.ark new.vec
        ivector-adapt-plda {scales} plda {ready("adapt", "new.vec")} adapted
        ivector-plda-scoring adapted {ready("vectors", "new.vec")} {ready("vectors", "new.vec")} pairs theirs
    """)
    settings = {"kaldi-adapt.within_scale": within, "kaldi-adapt.between_scale": between, "calibrate": "off"}
    model = voxshift.adapt(import_kaldi("plda", mean="mean.vec", transform="lda"), "adapt.ark", settings=settings)
    np.testing.assert_allclose(model.branches[0].backend.scorer.psi, kaldi_models.read_plda("adapted").psi, atol=1e-5)
    ours = voxshift.score(model, "vectors.ark", "trials")
    np.testing.assert_allclose(ours.values, read_scores("theirs").values, **ROUNDING)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("steps", [CLASSIC, recipe("length-norm", "lda", "length-norm", "plda", "recentre")])
def test_kaldi_scores_with_an_exported_model(kaldi, domains, cli, text, steps):
    model = voxshift.train(domains[0], adapt=unlabelled(domains[1]), recipe=steps, output="m.vox")
    kaldi(cli("export", "m.vox", "-o", "a folder", *["--text"] * text).out)
    np.testing.assert_allclose(
        read_scores("scores").values, voxshift.score(model, domains[2], "trials").values, **ROUNDING
    )


@pytest.mark.parametrize("text", [False, True])
def test_a_model_survives_export_and_import_and_then_adapts(domains, tmp_path, text):
    model, trials = voxshift.train(domains[0], recipe=CLASSIC), all_trials(domains[2])
    export_kaldi(model, tmp_path, text=text)
    files = {"mean": tmp_path / "mean.vec", "transform": tmp_path / "transform.mat"}
    import_kaldi(tmp_path / "plda", **files, output=tmp_path / "m.vox")
    before = voxshift.score(tmp_path / "m.vox", domains[2], trials)
    np.testing.assert_allclose(before.values, voxshift.score(model, domains[2], trials).values, atol=1e-8)
    adapted = voxshift.adapt(tmp_path / "m.vox", unlabelled(domains[1]))
    assert adapted.calibrated
    assert voxshift.evaluate(voxshift.score(adapted, domains[2], trials)).cllr < voxshift.evaluate(before).cllr
    with pytest.raises(VoxshiftError, match="give --mean, or the vectors' --dimension"):
        import_kaldi(tmp_path / "plda", transform=files["transform"])
    with pytest.raises(VoxshiftError, match="takes 10 dimensions, but the vectors have 16"):
        import_kaldi(tmp_path / "plda", mean=files["mean"])


def test_export_says_what_kaldi_cannot_take(domains, tmp_path, caplog):
    export_kaldi(
        voxshift.train(domains[0], adapt=domains[1], recipe=recipe("plda", "score-norm", "calibrate")), tmp_path
    )
    assert "score normalisation and calibration" in caplog.text
    with pytest.raises(VoxshiftError, match="this model with Cosine"):
        export_kaldi(voxshift.train(domains[0], recipe=recipe("centre", "cosine")), tmp_path)


@pytest.fixture
def frames(kaldi, rng, tmp_path):
    found = {f"u{n}": rng.normal(n % 3, 1, (60, 3)) @ rng.normal(size=(3, 3)) for n in range(12)}
    (tmp_path / "feats").write_bytes(b"".join(f"{n} ".encode() + serialised(m, text=False) for n, m in found.items()))
    return found


@pytest.mark.parametrize("method", [2, 3, 5], ids=["CM", "CM2", "CM3"])
def test_compressed_matrices_and_ranges_read_as_in_kaldi(kaldi, frames, method):
    kaldi(f"""
        copy-feats --compress=true --compression-method={method} ark:feats ark,scp:packed,whole.scp
        sed 's/$/[2:9,1:2]/' whole.scp >part.scp
        copy-feats ark:packed ark,t:packed.txt
        copy-feats scp:part.scp ark,t:part.scp.txt
    """)
    for name in ("packed", "part.scp"):
        ours, theirs = (dict(kaldi_archive.read_matrices(own)) for own in (name, f"{name}.txt"))
        assert list(ours) == list(frames)
        np.testing.assert_allclose(list(ours.values()), list(theirs.values()), atol=2e-5)


@pytest.mark.parametrize("form", ["ark,scp", "ark,t,scp"])
def test_alignments_and_posteriors_read_as_kaldi_writes_them(kaldi, form):
    kaldi(f"""
        printf 'a 3 3 7\\nempty \\nb 0\\n' | copy-int-vector ark:- {form}:ali,ali.scp
        printf 'a [ 1 0.25 4 0.75 ] [ ] [ 2 1 ]\\nempty \\n' | copy-post ark:- {form}:post,post.scp
    """)
    for suffix in ("", ".scp"):
        alignments = {name: own.tolist() for name, own in kaldi_archive.read_alignments("ali" + suffix)}
        assert alignments == {"a": [3, 3, 7], "empty": [], "b": [0]}
        found = {
            n: [a.tolist() for a in vars(own).values()] for n, own in kaldi_archive.read_posteriors("post" + suffix)
        }
        assert found == {"a": [[0, 2, 2, 3], [1, 4, 2], [0.25, 0.75, 1]], "empty": [[0], [], []]}


@pytest.mark.parametrize("binary", ["true", "false"])
def test_ubms_and_extractors_give_kaldis_likelihoods_and_ivectors(kaldi, frames, binary):
    kaldi(f"""
        gmm-global-init-from-feats --binary={binary} --num-gauss=4 --num-iters=4 --num-threads=1 ark:feats diag
        gmm-global-get-frame-likes diag ark:feats ark:likes
        gmm-global-get-post --n=4 diag ark:feats ark:post
        gmm-global-to-fgmm --binary={binary} diag full
        ivector-extractor-init --ivector-dim=3 --use-weights=false full start
        ivector-extractor-acc-stats start ark:feats ark:post acc
        ivector-extractor-est --binary={binary} --gaussian-min-count=1 start acc extractor
        ivector-extract extractor ark:feats ark:post ark:ivectors
    """)
    diag, full, extractor = (
        kaldi_models.read_gmm("diag"),
        kaldi_models.read_gmm("full"),
        kaldi_models.read_extractor("extractor"),
    )
    densities = [
        multivariate_normal(m, v).logpdf(frames["u0"]) for m, v in zip(diag.means, diag.variances, strict=True)
    ]
    likes = logsumexp(densities, axis=0, b=diag.weights[:, None])
    np.testing.assert_allclose(likes, read_embeddings("likes").vectors[0], atol=1e-4)
    np.testing.assert_allclose(full.means, diag.means, atol=1e-4)
    np.testing.assert_allclose(full.precisions, np.eye(3) / diag.variances[:, None], atol=1e-4)
    post, dense = next(kaldi_archive.read_posteriors("post"))[1], np.zeros((60, 4))
    dense[np.repeat(np.arange(60), np.diff(post.starts)), post.indices] = post.weights
    weighted, prior = extractor.precisions @ extractor.loadings, np.array([extractor.prior_offset, 0, 0])
    precision = np.eye(3) + np.einsum("c,cfr,cfs->rs", dense.sum(axis=0), weighted, extractor.loadings)
    ivector = np.linalg.solve(precision, prior + np.einsum("cfr,cf->r", weighted, dense.T @ frames["u0"])) - prior
    np.testing.assert_allclose(ivector, read_embeddings("ivectors").vectors[0], atol=1e-3)


@pytest.mark.parametrize("edges", ["true", "false"])
def test_an_imported_extractor_gives_kaldis_ivectors(kaldi, voices, tmp_path, edges):
    waves = sorted((voices / "wav").glob("train*.wav"))
    (tmp_path / "wav.scp").write_text("".join(f"{own.stem} {own}\n" for own in waves))
    write_map(tmp_path / "spk2utt", {f"train{n}": [f"train{n}_{take}" for take in range(6)] for n in range(40)})
    kaldi(f"""
        compute-mfcc-feats --dither=0 --sample-frequency=8000 --high-freq=3700 --snip-edges={edges} scp:wav.scp ark:mfcc
        compute-vad --vad-energy-threshold=11 --vad-frames-context=2 --vad-proportion-threshold=0.3 ark:mfcc ark:vad
        add-deltas ark:mfcc ark:- | apply-cmvn-sliding --center=true --cmn-window=100 ark:- ark:- |
            select-voiced-frames ark:- ark:vad ark:feats
        gmm-global-init-from-feats --num-gauss=8 --num-iters=4 ark:feats ubm
        gmm-global-get-post --n=3 --min-post=0.025 ubm ark:feats ark:post
        ivector-extractor-init --ivector-dim=6 --use-weights=false 'gmm-global-to-fgmm ubm -|' ie
        ivector-extractor-acc-stats ie ark:feats ark:post acc
        ivector-extractor-est ie acc ie
        ivector-extract ie ark:feats ark:post ark:theirs.ark
        ivector-compute-plda ark:spk2utt ark:theirs.ark plda
    """)
    features = {"cepstra": 13, "delta_window": 2, "normalise_frames": 100, "snip_edges": edges == "true"}
    features |= {"vad_threshold": 11, "vad_context": 2, "vad_proportion": 0.3}
    settings = {f"features.{key}": value for key, value in features.items()} | {"ubm.preselect": 3}
    import_kaldi("plda", ubm="ubm", extractor="ie", settings=settings, output="m.vox")
    errors = np.abs(voxshift.embed("m.vox", tmp_path).vectors - read_embeddings("theirs.ark").vectors)
    assert np.median(errors) < 1e-4 and errors.max() < 0.05  # a posterior at the pruning limit can fall either way
