import io
import sqlite3
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from tamperlens.archive.reuse import index
from tamperlens.archive.reuse.catalogue import DATABASE, Catalogue, Identity
from tamperlens.archive.reuse.fingerprint import Fingerprint, fingerprint
from tamperlens.archive.reuse.search import find_pairs
from tamperlens.errors import UsageError
from tamperlens.photo import load_photo

UPLOAD = Identity(None, None, None, "new")


def described(pixels, quality=None):
    if quality:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return fingerprint(load_photo(file.getvalue() if quality else np.ascontiguousarray(pixels)))


def add(catalogue, name, pixels):
    catalogue.add(Identity(name, None, None, name), described(pixels), None)


def pairs_with(earlier, new, quality=90):
    with closing(Catalogue()) as catalogue:
        add(catalogue, "earlier", earlier)
        return find_pairs(catalogue, UPLOAD, described(new, quality))


@pytest.fixture(scope="module")
def catalogue(scene):
    with closing(Catalogue()) as catalogue:
        for seed in range(3):
            add(catalogue, f"{seed}.png", scene(seed))
        yield catalogue


def page(*fields):
    """An invoice of one firm."""
    draw = ImageDraw.Draw(sheet := Image.new("RGB", (700, 900), "white"))
    words = ["terms", "payment", "within", "thirty", "days", "Harbour", "Street", "account", "goods", "remain", "VAT"]
    rng, font = np.random.default_rng(0), ImageFont.load_default(18)
    draw.text((40, 20), "Acme Roofing Ltd", "navy", ImageFont.load_default(48))
    for y in (*range(100, 200, 26), *range(620, 860, 26)):
        draw.text((40, y), " ".join(rng.choice(words, 9)), "black", font)
    for number, field in enumerate(fields):
        draw.text((60 + 150 * number, 260 + 90 * number), field, "black", font)
    return np.asarray(sheet)


@pytest.mark.parametrize(
    ("change", "summary"),
    [
        (lambda pixels: pixels, "Also in 1.png, saved again."),
        (lambda pixels: pixels[40:300, 400:60:-1], "Also in 1.png, mirrored and cropped."),
        (np.rot90, "Also in 1.png, turned by 90°."),
        (lambda pixels: cv2.resize(pixels, (240, 180), interpolation=cv2.INTER_AREA), "Also in 1.png, resized to 50%."),
        (lambda pixels: np.asarray(Image.fromarray(pixels).convert("L")), "Also in 1.png, made grey."),
        (lambda pixels: pixels[..., [1, 2, 0]], "Also in 1.png, recoloured."),
    ],
)
def test_a_changed_copy_is_found_and_the_change_is_named(catalogue, scene, change, summary):
    (pair,) = find_pairs(catalogue, UPLOAD, described(change(scene(1)), quality=60))
    assert [finding.summary for finding in pair.findings()] == [summary]


@settings(max_examples=6)
@given(st.integers(0, 180), st.integers(0, 120), st.integers(0, 3), st.booleans())
def test_a_crop_in_any_orientation_is_boxed_where_it_came_from(catalogue, scene, x, y, turns, mirrored):
    crop = np.rot90(scene(2)[y : y + 240, x : x + 300][:, :: -1 if mirrored else 1], turns)
    (pair,) = find_pairs(catalogue, UPLOAD, described(crop, quality=80))
    assert pair.other.path == "2.png" and pair.other.box == pytest.approx((x, y, 300, 240), abs=2)
    assert ("mirrored" in pair.changes) == mirrored and not pair.differences


def test_a_pasted_part_is_boxed_on_both_sides(catalogue, scene):
    host = scene(7)
    host[180:320, 40:220] = scene(0)[30:170, 250:430]
    (pair,) = find_pairs(catalogue, UPLOAD, described(host, quality=85))
    assert pair.findings()[0].summary.startswith("This part is also in 0.png")
    assert (*pair.box, *pair.other.box) == pytest.approx((40, 180, 180, 140, 250, 30, 180, 140), abs=12)


def test_a_panel_is_found_in_another_figure(scene):
    def figure(*seeds):
        panels = [
            np.pad(scene(seed, size=(240, 180)), ((10, 10), (10, 10), (0, 0)), constant_values=255) for seed in seeds
        ]
        return np.vstack([np.hstack(panels[:2]), np.hstack(panels[2:])])

    (pair,) = pairs_with(figure(1, 2, 3, 4), figure(4, 5, 6, 7))
    assert (*pair.box, *pair.other.box) == pytest.approx((10, 10, 240, 180, 270, 210, 240, 180), abs=4)


@pytest.mark.parametrize("edit", [lambda area: area[::-1], lambda area: area * (1.5, 0.6, 0.6)], ids=["fill", "tint"])
def test_the_difference_between_two_versions_is_boxed(catalogue, scene, edit):
    edited = scene(1)
    edited[200:260, 300:380] = np.clip(edit(edited[200:260, 300:380]), 0, 255)
    (pair,) = find_pairs(catalogue, UPLOAD, described(edited[20:, 30:], quality=80))
    _, difference = pair.findings()
    assert (*difference.box, *difference.other.box) == pytest.approx((270, 180, 80, 60, 300, 200, 80, 60), abs=14)


def test_a_changed_figure_is_boxed_but_another_invoice_of_the_firm_is_no_reuse():
    first = page("No. 20417", "3 May 2025", "Gutter, 12 m", "Total 418.00")
    (pair,) = pairs_with(first, page("No. 20417", "3 May 2025", "Gutter, 12 m", "Total 918.00"))
    ((box, _),) = pair.differences
    assert box[:2] == pytest.approx((555, 532), abs=12)
    assert not pairs_with(first, page("No. 20986", "8 July 2025", "Gutter, 12 m", "Total 372.50"))


def test_a_second_shot_is_no_reuse(scene):
    step_aside = np.array([[1.03, 0.01, -9], [0.004, 1.02, 5], [6e-5, 1e-5, 1]])
    assert not pairs_with(
        scene(1), cv2.warpPerspective(scene(1, 1), step_aside, (480, 360), borderMode=cv2.BORDER_REFLECT)
    )
    from_a_tripod = [cv2.resize(scene(1), None, fx=4, fy=4) // 2 + scene(1, n, (1920, 1440)) % 8 for n in (1, 2)]
    assert not pairs_with(*from_a_tripod, quality=None)


def test_an_advertisement_in_two_documents_is_no_reuse():
    advertisement = described(page()[:400, :700])
    with closing(Catalogue()) as catalogue:
        catalogue.add(Identity("ticket.pdf", 1, 2, "ticket"), advertisement, None)
        assert not find_pairs(catalogue, Identity("another.pdf", 1, 2, "another"), advertisement)
        assert find_pairs(catalogue, UPLOAD, advertisement)


def test_a_shaded_logo_in_two_e_mails_is_no_reuse_but_a_small_photo_is(scene):
    photo = scene(1, size=(240, 180))
    emblem = np.where(cv2.circle(np.zeros((180, 240), np.uint8), (120, 90), 80, 1, -1)[..., None], photo // 2, 255)
    for pixels, findings in ((emblem, 0), (photo, 1)):
        with closing(Catalogue()) as catalogue:
            add(catalogue, "1.eml!image.png", pixels)
            assert (
                len(find_pairs(catalogue, Identity("2.eml!image.png", None, None, "2"), described(pixels))) == findings
            )


def test_an_unrelated_photo_a_logo_and_a_blank_match_nothing(catalogue, scene):
    assert not find_pairs(catalogue, UPLOAD, described(scene(9)))
    logo = page()[10:90, 20:460]
    assert not pairs_with(logo, logo, quality=None) and not described(logo, quality=70).views
    assert not described(np.full((600, 400, 3), 250, np.uint8)).views


@given(st.integers(1, 3000), st.integers(1, 40), st.booleans())
def test_a_picture_of_any_shape_has_a_fingerprint_that_survives_storage(length, breadth, turned):
    pixels = np.random.default_rng(0).integers(0, 256, (length, breadth, 3), np.uint8)
    new = described(pixels.swapaxes(0, 1) if turned else pixels)
    assert Fingerprint.from_bytes(new.to_bytes()).to_bytes() == new.to_bytes()


def test_the_index_files_are_merged_and_are_only_a_cache(tmp_path, scene, monkeypatch):
    monkeypatch.setattr(index, "_SEGMENTS", (4, 2))
    with closing(Catalogue(tmp_path)) as catalogue:
        for seed in range(6):
            add(catalogue, f"{seed}.png", scene(seed))
            catalogue.refresh()
    assert sorted(file.name for file in tmp_path.glob("reuse/*.faiss")) == ["0-4.faiss", "4-6.faiss"]
    (tmp_path / "reuse/0-4.faiss").write_bytes(b"damaged")
    with closing(Catalogue(tmp_path, writes=False)) as catalogue:
        found = [find_pairs(catalogue, UPLOAD, described(scene(seed), 80))[0].other.path for seed in (0, 3, 5)]
    assert found == ["0.png", "3.png", "5.png"]


@pytest.mark.filterwarnings("error")
@settings(max_examples=10)
@given(st.integers(24, 400), st.integers(2, 40), st.integers(0, 23), st.sampled_from([2, 20, 255]))
def test_tiles_strips_and_faint_pictures_are_searched_without_a_fault(height, period, shift, contrast):
    tile = np.random.default_rng(period).integers(0, contrast + 1, (period, period, 3), np.uint8)
    pixels = np.pad(tile, ((0, 400), (0, 400), (0, 0)), "wrap")[:height, :400]
    assert all(pair.other.path == "earlier" for pair in pairs_with(pixels, pixels[:, shift:][::-1]))


def test_earlier_fingerprints_are_made_again_from_the_stored_copies(scene, tmp_path):
    waiting = Identity("waiting", None, None, "waiting")
    with closing(Catalogue(tmp_path)) as catalogue:
        add(catalogue, "earlier", scene(0))
        held = described(scene(1))
        earlier_views = tuple(
            replace(view, descriptors=np.zeros((len(view.frames), 128), np.uint8)) for view in held.views
        )
        catalogue.hold(waiting, replace(held, views=earlier_views))
    with closing(sqlite3.connect(tmp_path / "reuse" / DATABASE)) as database:
        database.executescript("UPDATE views SET features = zeroblob(length(features)); PRAGMA user_version = 1")
    with pytest.raises(UsageError, match="earlier fingerprints"):
        Catalogue(tmp_path, writes=False)
    with closing(Catalogue(tmp_path)) as catalogue:
        catalogue.add(waiting, catalogue.held(waiting), None)
    with closing(Catalogue(tmp_path, writes=False)) as catalogue:
        for seed, name in enumerate(("earlier", "waiting")):
            (pair,) = find_pairs(catalogue, UPLOAD, described(scene(seed)[30:, 50:], 90))
            assert pair.other.path == name
