import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper, save
from PIL import Image
from skimage import data

from tamperlens.datasets.readers import read_dataset
from tamperlens.datasets.synthesis.collection import synthesize
from tamperlens.datasets.synthesis.edits import EDITS
from tamperlens.datasets.synthesis.pages import draw_screen
from tamperlens.datasets.synthesis.samples import Framing, apply_edit, choose_edits, make_sample, shares_of
from tamperlens.datasets.synthesis.selections import fill, select
from tamperlens.datasets.synthesis.sources import Library, Scene, cut, read_outlines
from tamperlens.errors import TamperlensError
from tamperlens.folders import find_photos
from tamperlens.photo import load_photo

HOST, DONOR = Scene(data.coffee()[:200, 150:450].copy(), []), Scene(data.chelsea()[:200, :300].copy(), [])
kinds, seeds = st.sampled_from(list(EDITS)), st.integers(0, 10_000)


@pytest.fixture(scope="module", autouse=True)
def painter(tmp_path_factory):
    """One that mixes the noise that it is given into the hint."""
    cache, weight = tmp_path_factory.mktemp("cache"), np.eye(3, 6, dtype=np.float32) + np.float32([0, 0, 0, 0, 0.1, 0])
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("canvas", "picture")]
    node = helper.make_node("Conv", ["canvas", "weight"], ["picture"])
    graph = helper.make_graph([node], "painter", *ends, [numpy_helper.from_array(weight[..., None, None], "weight")])
    (cache / "painters").mkdir()
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), cache / "painters/a.onnx")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAMPERLENS_CACHE", str(cache))
        yield


def test_learned_fill_without_a_painter_is_refused_before_anything_is_written(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("TAMPERLENS_CACHE", str(tmp_path))
    with pytest.raises(TamperlensError, match="needs a painter"):
        list(synthesize(photos, {}, tmp_path / "out", 2, mix={"inpaint": 1}))
    assert not (tmp_path / "out").exists()


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("coffee", "chelsea", "astronaut", "rocket"):
        Image.fromarray(getattr(data, name)()).save(tmp_path / "photos" / f"{name}.jpg")
    return find_photos(tmp_path / "photos")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    files = [tmp_path_factory.mktemp("library") / "photo.png" for _ in range(2)]
    for scene, file in zip((HOST, DONOR), files, strict=True):
        Image.fromarray(scene.pixels).save(file)
    return Library([(file, []) for file in files], kept=2)


def test_a_sample_may_hold_several_edits_but_only_of_the_kinds_asked_for():
    shares, rng = shares_of({"splice": 1, "text": 1, "untouched": 2}), np.random.default_rng(0)
    chosen = [choose_edits(shares, rng) for _ in range(400)]
    assert {kind for edits in chosen for kind in edits} == {"splice", "text"}
    assert chosen.count([]) == pytest.approx(200, abs=30)
    assert any(len(set(edits)) == 2 for edits in chosen)


@given(kinds, seeds)
def test_the_mask_is_exact(kind, seed):
    pixels, mask = apply_edit(HOST, lambda: DONOR, kind, np.random.default_rng(seed))
    assert (pixels[~mask] == HOST.pixels[~mask]).all()
    assert (pixels != HOST.pixels).any() == mask.any()


@given(st.lists(kinds, min_size=1, max_size=2), seeds)
def test_only_the_edit_tells_a_forgery_from_its_untouched_twin(library, edits, seed):
    made = [make_sample(library, 0, choice, [seed], Framing()) for choice in (edits, [])]
    forged, untouched = (Image.open(io.BytesIO(sample.data)) for sample in made)
    for fact in ("format", "size", "info", "quantization", "layer"):
        assert getattr(forged, fact, None) == getattr(untouched, fact, None)
    assert not made[1].mask.any()
    if made[0].mask.mean() < 0.2 and forged.format != "WEBP":
        assert np.median(np.abs(np.asarray(forged, int) - np.asarray(untouched))) == 0


@given(seeds)
def test_outlines_follow_their_object_through_a_cut(seed):
    outline = [np.float32([[100, 60], [420, 90], [300, 330]])]
    photo = Scene(np.repeat(fill(outline, (400, 500))[..., None] * 255, 3, axis=2), [outline])
    scene = cut(photo, (256, 256), np.random.default_rng(seed), native_share=0.5)
    assert np.mean(fill(scene.outlines[0], scene.shape) == (scene.pixels[..., 0] > 127)) > 0.98


def test_coco_outlines_become_selections(tmp_path):
    entries = [{"image_id": 1, "segmentation": shape} for shape in ([[20, 20, 120, 20, 120, 90]], {"counts": []})]
    (tmp_path / "coco.json").write_text(
        json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": entries})
    )
    (outline,) = read_outlines(tmp_path / "coco.json")["a.jpg"]
    chosen = select(Scene(HOST.pixels, [outline]), 0.05, np.random.default_rng(0), objects=1)
    assert (chosen == fill(outline, HOST.shape)).all()


@pytest.mark.parametrize("corner", [float("nan"), float("inf"), None])
def test_an_outline_with_a_corner_that_is_no_number_is_refused(tmp_path, corner):
    entries = [{"image_id": 1, "segmentation": [[20, 20, 120, corner, 120, 90]]}]
    file = tmp_path / "coco.json"
    file.write_text(json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": entries}))
    with pytest.raises(TamperlensError, match="not a COCO instances file"):
        read_outlines(file)


def test_a_seed_gives_the_same_files_on_any_number_of_workers(photos, tmp_path):
    for workers in (1, 2):
        list(synthesize(photos, {}, tmp_path / str(workers), 24, seed=5, val_share=0.2, workers=workers))
    first, second = ({p.relative_to(tmp_path / n): p.read_bytes() for p in (tmp_path / n).rglob("*.*")} for n in "12")
    assert first == second
    rows = list(csv.DictReader((tmp_path / "1" / "index.csv").read_text().splitlines()))
    train, val = ({row["group"] for row in rows if row["split"] == split} for split in ("train", "val"))
    assert train and val and not train & val
    dataset = read_dataset(tmp_path / "1" / "index.csv")
    assert len(dataset.samples) == 24
    assert all(dataset.load_mask(sample, load_photo(sample.image)).any() == sample.forged for sample in dataset.samples)


def test_a_used_folder_is_never_written_into(photos):
    with pytest.raises(TamperlensError, match="not an empty folder"):
        list(synthesize(photos, {}, photos[0].parent, 2))


def test_an_unreadable_photo_is_named_before_anything_is_written(photos, tmp_path):
    photos[0].write_bytes(b"")
    with pytest.raises(TamperlensError, match="astronaut"):
        list(synthesize(photos, {}, tmp_path / "out", 40, workers=1))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("sizes", "status"), [("160x128", 0), ("160", 2), ("160x128,9x9", 2)])
def test_samples_have_the_sizes_asked_for(photos, tmp_path, sizes, status):
    call = ["synthesize", str(photos[0].parent), "--out", str(tmp_path / "out"), "--count", "6", "--workers", "1"]
    assert subprocess.run([sys.executable, "-m", "tamperlens", *call, "--sizes", sizes]).returncode == status
    assert {Image.open(file).size for file in tmp_path.glob("out/images/*")} == (set() if status else {(160, 128)})


@given(seeds, st.sampled_from([(128, 128), (109, 700), (576, 768)]))
def test_a_drawn_screen_has_its_size(seed, shape):
    assert draw_screen(shape, HOST, np.random.default_rng(seed)).pixels.shape == (*shape, 3)


@pytest.mark.parametrize("matches", [True, False])
def test_outlines_that_match_no_photo_are_refused(photos, tmp_path, matches):
    image = {"id": 1, "file_name": photos[0].name if matches else "elsewhere.jpg"}
    annotation = {"image_id": 1, "segmentation": [[10, 10, 90, 10, 90, 90]]}
    (coco := tmp_path / "coco.json").write_text(json.dumps({"images": [image], "annotations": [annotation]}))
    call = ["synthesize", photos[0].parent, "--out", tmp_path / "out", "--outlines", coco, "--count=1", "--workers=1"]
    done = subprocess.run([sys.executable, "-m", "tamperlens", *call], capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "out").exists()) == ((0, True) if matches else (2, False))
    assert ("outlines none of these photos" in done.stderr) != matches
