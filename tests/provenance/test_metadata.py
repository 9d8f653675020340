import io
import json
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from skimage import data

from tamperlens.photo import Photo, load_photo
from tamperlens.provenance import read_provenance
from tamperlens.provenance.metadata import read_metadata
from tamperlens.provenance.private import private_details

IPTC = "http://cv.iptc.org/newscodes/digitalsourcetype/"


def encode(kind="JPEG", image=None, **settings):
    file = io.BytesIO()
    (image or Image.new("RGB", (64, 64), "grey")).save(file, kind, **settings)
    return file.getvalue()


def provenance_of(file):
    return read_provenance(load_photo(file), None)


def xmp(attributes="", elements=""):
    return (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="urn:rdf" xmlns:p="urn:p">'
        f'<rdf:Description {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>\0'
    ).encode()


def camera_exif():
    exif = Image.Exif()
    exif.update({Base.Make: "NIKON CORPORATION", Base.Model: "NIKON D750", Base.Software: "Editor 2"})
    exif[Base.DateTime] = "0000:00:00 00:00:00"
    exif.get_ifd(IFD.Exif).update(
        {Base.DateTimeOriginal: "2021:03:04 05:06:07", Base.OffsetTimeOriginal: "+02:00", Base.BodySerialNumber: "SN77"}
    )
    exif.get_ifd(IFD.GPSInfo).update(
        {GPS.GPSLatitude: (48, 51, 36), GPS.GPSLatitudeRef: "N", GPS.GPSLongitude: (2, 21, 0), GPS.GPSLongitudeRef: "W"}
    )
    return exif.tobytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_exif_is_read_from_each_container_without_its_private_parts(kind):
    photo = load_photo(encode(kind, exif=camera_exif()))
    found = read_provenance(photo, None)
    assert (found["camera"], found["software"]) == ("NIKON D750", ["Editor 2"])
    assert (found["taken"], found["modified"]) == ("2021-03-04T05:06:07+02:00", None)
    assert not any(secret in json.dumps(found) for secret in ("SN77", "48.8", "GPS"))
    assert private_details(read_metadata(photo)) == {"GPS position": "48.86000° N, 2.35000° W", "Camera serial": "SN77"}


def test_text_is_decoded_cut_short_and_freed_of_control_codes():
    exif = Image.Exif()
    exif.update({Base.Model: "Caméra\x1b[2J\u202e 東\0junk".encode(), Base.Software: "x" * 9000})
    found = provenance_of(encode(exif=exif))
    assert (found["camera"], found["software"]) == ("Caméra [2J 東", ["x" * 200])


def test_xmp_gives_software_history_dates_and_position():
    packet = xmp(
        'p:CreatorTool="Studio 1" p:GPSLatitude="48,51.6N" p:GPSLongitude="2,21,0E"',
        '<p:ModifyDate>2022-01-02T03:04:05Z</p:ModifyDate><p:History><rdf:li p:softwareAgent="Studio 2"/></p:History>',
    )
    photo = load_photo(encode(xmp=packet))
    found = read_provenance(photo, None)
    assert (found["software"], found["modified"]) == (["Studio 1", "Studio 2"], "2022-01-02T03:04:05Z")
    assert private_details(read_metadata(photo)) == {"GPS position": "48.86000° N, 2.35000° E"}


@pytest.mark.parametrize(
    ("packet", "kind"),
    [
        (xmp(f'p:DigitalSourceType="{IPTC}trainedAlgorithmicMedia"'), "generated"),
        (xmp("", f"<p:DigitalSourceType>{IPTC}compositeWithTrainedAlgorithmicMedia</p:DigitalSourceType>"), "edited"),
        (xmp("", f'<p:DigitalSourceType rdf:resource="{IPTC}trainedAlgorithmicMedia"/>'), "generated"),
        (xmp(f'p:DigitalSourceType="{IPTC}digitalCapture" p:Title="trainedAlgorithmicMedia"'), None),
    ],
)
def test_a_declared_ai_origin(packet, kind):
    assert provenance_of(encode(xmp=packet))["ai_origin"] == (kind and {"kind": kind, "declared_in": "xmp"})


def test_a_generators_settings_declare_an_ai_origin_and_the_prompt_stays_out():
    text = PngImagePlugin.PngInfo()
    text.add_text("parameters", "a secret wish\nSteps: 20, Sampler: Euler a")
    found = provenance_of(encode("PNG", pnginfo=text))
    assert found["ai_origin"] == {"kind": "generated", "declared_in": "generator_settings"}
    assert "secret" not in json.dumps(found)


def test_png_metadata_after_the_pixels_is_found():
    png, chunk = encode("PNG"), b"eXIf" + camera_exif()[6:]
    late = png[:-12] + (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + png[-12:]
    assert provenance_of(late)["camera"] == "NIKON D750"


def test_bad_xmp_costs_only_itself():
    entity = b'<!DOCTYPE x [<!ENTITY e "Expanded">]><x><CreatorTool>&e;</CreatorTool></x>'
    for packet in (entity, b"<unclosed>", b"\xff\xfe"):
        assert provenance_of(encode(exif=camera_exif(), xmp=packet))["software"] == ["Editor 2"]


@pytest.mark.parametrize("quality", [10, 49, 75, 92, 100])
def test_jpeg_quality(quality):
    assert provenance_of(encode(quality=quality))["jpeg_quality"] == quality


def test_an_earlier_save_shows_only_where_there_was_one():
    scene = Image.fromarray(data.astronaut())
    twice = encode(image=Image.open(io.BytesIO(encode(image=scene, quality=60))), quality=92)
    assert provenance_of(twice)["earlier_jpeg_quality"] == pytest.approx(60, abs=3)
    assert provenance_of(encode(image=scene, quality=92))["earlier_jpeg_quality"] is None


def test_bare_pixels_have_the_same_keys_and_nothing_in_them():
    found = provenance_of(np.zeros((3, 2, 3), np.uint8))
    assert found.keys() == provenance_of(encode()).keys()
    assert {key: value for key, value in found.items() if value} == {"c2pa": "absent"}


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 600), st.integers(0, 255)), max_size=30))
def test_damaged_metadata_never_raises(damage):
    file = bytearray(encode(exif=camera_exif(), xmp=xmp('p:CreatorTool="Studio"')))
    for place, value in damage:
        file[place] = value
    photo = Photo(np.zeros((8, 8, 3), np.uint8), data=bytes(file))
    assert json.dumps(read_provenance(photo, None), allow_nan=False, ensure_ascii=False).encode()
    assert all(isinstance(value, str) for value in private_details(read_metadata(photo)).values())


def test_real_files(shared):
    assert provenance_of(shared / "formats/heic/IMG_5195.HEIC")["camera"].startswith("Apple iPhone")
    canon = provenance_of(shared / "formats/icc-wide-gamut/Canon_EOS_7D.jpg")
    assert (canon["camera"], canon["has_thumbnail"]) == ("Canon EOS 7D", True)
    assert "Adobe Photoshop CS4 Windows" in canon["software"]


def test_a_file_without_credentials_does_not_load_the_c2pa_library():
    code = "import sys, tamperlens.photo as p, tamperlens.provenance as v\n"
    code += "v.read_provenance(p.load_photo(sys.stdin.buffer.read())); print('c2pa' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], input=encode()).strip() == b"False"


def test_a_tiff_page_has_its_own_metadata_and_not_a_thumbnails():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as tiff:
        for name in ("first", "second"):
            tiff.write(np.zeros((8, 8), np.uint8), subfiletype=1, software="thumbnail")
            tiff.write(np.zeros((64, 64), np.uint8), software=name)
    found = [read_provenance(load_photo(file.getvalue(), page))["software"] for page in (1, 2)]
    assert found == [["first"], ["second"]]
