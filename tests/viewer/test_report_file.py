import base64
import hashlib
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from typer.testing import CliRunner

from tamperlens import Analyzer, __version__
from tamperlens.cli.app import build_app
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.photo import load_photo
from tamperlens.photo.jpeg import bare_jpeg
from tamperlens.viewer.error_levels import error_levels
from tamperlens.viewer.pictures import embedded_thumbnail, stored_picture
from tamperlens.viewer.report import render_report


@pytest.fixture
def report(toy_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        command = ["report", *map(str, arguments), *([] if arguments[0].is_dir() else ["--model", str(toy_model)])]
        assert CliRunner().invoke(build_app(), command, catch_exceptions=False).exit_code == 0

    return run


def embedded(page):
    return [base64.b64decode(text) for text in re.findall(r"data:image/\w+;base64,([\w+/=]+)", page)]


def test_it_records_the_file_and_the_settings_and_nothing_private(report, make_photo, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.BodySerialNumber] = "SERIAL-4471"
    exif.get_ifd(IFD.GPSInfo).update(
        {GPS.GPSLatitude: (1, 30, 0), GPS.GPSLatitudeRef: "S", GPS.GPSLongitude: (7, 0, 0), GPS.GPSLongitudeRef: "E"}
    )
    photo = tmp_path / "street.jpg"
    photo.write_bytes(make_photo(exif=exif, comment="SERIAL-4471") + b"SERIAL-4471")
    report(photo, "--false-alarm-rate", 0.05)
    page = (tmp_path / "street.jpg.report.html").read_text(encoding="utf-8")
    for fact in (hashlib.sha256(photo.read_bytes()).hexdigest(), "toy (", __version__, "5%, set on", "1 in 20"):
        assert fact in page
    for secret in ("SERIAL-4471", "1.50000", str(tmp_path)):
        assert secret not in page
    assert len(embedded(page)) >= 4
    assert not any(b"SERIAL-4471" in picture or b"Exif" in picture for picture in embedded(page))

    report(photo, "--include-private", "--out", "new/full.html")
    full = (tmp_path / "new/full.html").read_text(encoding="utf-8")
    assert "SERIAL-4471" in full
    assert "1.50000° S, 7.00000° E" in full


def test_a_wrong_call_or_a_bad_file_loses_nothing(report, make_photo, tmp_path):
    photo, earlier = tmp_path / "a.jpg", tmp_path / "a.html"
    photo.write_bytes(make_photo())
    report(photo, "--out", earlier)
    photo.write_bytes(make_photo()[:2000])
    page = earlier.read_bytes()
    with pytest.raises(UsageError, match=r"\.html"):
        report(photo, "--out", photo)
    with pytest.raises(TamperlensError, match="cut off"):
        report(photo, "--out", earlier)
    with pytest.raises(TamperlensError, match="scan --out"):
        report(tmp_path)
    photo.write_bytes(make_photo())
    with pytest.raises(TamperlensError, match="cannot be written"):
        report(photo, "--out", earlier / "inside.html")
    assert earlier.read_bytes() == page
    assert set(tmp_path.iterdir()) == {photo, earlier}


def test_a_photo_that_cannot_be_judged_gets_no_heat_map_and_no_gauge(toy_model):
    analyzer = Analyzer(toy_model)
    page = render_report(analyzer.analyze(np.full((1, 9, 3), (255, 0, 0), np.uint8)), analyzer.model.card)
    assert "too small to judge" in page
    assert 'id="layer-heat"' not in page
    assert 'class="gauge"' not in page


@pytest.mark.parametrize(
    "settings",
    [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"keep_rgb": True}, {"kind": "PNG"}, {"kind": "WEBP"}],
)
def test_the_page_holds_exactly_the_analysed_pixels(make_photo, settings):
    photo = load_photo(make_photo(**settings))
    address, exact = stored_picture(photo)
    assert exact
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(embedded(address)[0]))), photo.stored)


def test_real_jpegs_keep_their_pixels_and_thumbnails(shared):
    for name in ("mpo/sugarshack.mpo", "jpeg-grey/down_sampled_grayscale_prog.jpg", "jpeg-rare/testimgari.jpg"):
        photo = load_photo(shared / "formats" / name)
        assert np.array_equal(load_photo(embedded(stored_picture(photo)[0])[0]).stored, photo.stored)
    assert bare_jpeg(photo.data) is None  # browsers do not read arithmetic coding
    photo = load_photo(shared / "formats/c2pa-none/adobe-20220124-A.jpg")
    thumbnail = load_photo(embedded(embedded_thumbnail(photo))[0])
    assert thumbnail.stored.mean((0, 1)) == pytest.approx(photo.stored.mean((0, 1)), abs=12)


@given(st.binary(max_size=300).filter(lambda text: b"\xff\xd9" not in text))
def test_no_metadata_segment_survives(make_photo, text):
    assert bare_jpeg(make_photo(xmp=text, comment=text, icc_profile=text) + text) == bare_jpeg(make_photo())


def test_error_levels_light_up_a_patch_that_was_never_compressed(make_photo):
    pixels = load_photo(make_photo(edited=False, quality=90, subsampling=0)).stored.copy()
    pixels[96:160, 96:160] = load_photo(make_photo(edited=False, kind="PNG")).stored[96:160, 96:160]
    levels = error_levels(pixels)
    assert levels[96:160, 96:160].mean() > 5 * levels[200:].mean() + 1


@pytest.mark.parametrize(
    "option",
    ["--model=default", "--false-alarm-rate=0.1", "--trust-list=a.pem", "--page=2", "--part=1", "--device=cpu"],
)
def test_a_gallery_refuses_the_options_that_it_could_not_use(command, option):
    with pytest.raises(UsageError, match=f"{option.partition('=')[0]} needs a photo"):
        command("report", ".", option)


def test_long_names_get_reports_of_their_own(report, make_photo, tmp_path):
    for name in ("a" * 246, "a" * 245 + "b", "é" * 123):
        (photo := tmp_path / f"{name}.jpg").write_bytes(make_photo())
        report(photo)
    assert len(list(tmp_path.glob("*.report.html"))) == 3


@pytest.mark.parametrize(("longitude", "shown"), [(0, False), (7, True)])
def test_gps_0_0_is_no_position(toy_model, make_photo, longitude, shown):
    exif, analyzer = Image.Exif(), Analyzer(toy_model)
    position = {GPS.GPSLatitude: (0, 0, 0), GPS.GPSLongitude: (longitude, 0, 0)}
    exif.get_ifd(IFD.GPSInfo).update(position | {GPS.GPSLatitudeRef: "N", GPS.GPSLongitudeRef: "E"})
    analysis = analyzer.analyze(make_photo(exif=exif))
    for private in (False, True):
        assert ("GPS position" in render_report(analysis, analyzer.model.card, include_private=private)) == shown
