import io
import json
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from skimage import data

from tamperlens import Analyzer
from tamperlens.cli.scan_table import describe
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


GENERATED = xmp(f'p:DigitalSourceType="{IPTC}trainedAlgorithmicMedia"')
SETTINGS = "a secret wish\nNegative prompt: blur\nSteps: 24, Sampler: Euler a, CFG scale: 7, Seed: 11"
GRAPH = '{"3": {"class_type": "KSampler"}, "6": {"class_type": "CLIPTextEncode", "inputs": {"text": "a secret"}}}'
LABEL = '{"Label": "1", "ContentProducer": "Studio"}'


def png(zip=False, **texts):
    chunks = PngImagePlugin.PngInfo()
    for keyword, text in texts.items():
        chunks.add_text(keyword, text, zip)
    return encode("PNG", pnginfo=chunks)


def tagged(kind, **tags):
    exif = Image.Exif()
    for name, value in tags.items():
        (exif.get_ifd(IFD.Exif) if Base[name] > 0x9000 else exif)[Base[name]] = value
    return encode(kind, exif=exif.tobytes())


def extended(packet):
    """In two segments, the second first."""
    head = b"http://ns.adobe.com/xmp/extension/\0" + b"A" * 32 + len(packet).to_bytes(4)
    pieces = [head + at.to_bytes(4) + packet[at : at + 150] for at in range(0, len(packet), 150)]
    segments = b"".join(b"\xff\xe1" + (len(piece) + 2).to_bytes(2) + piece for piece in pieces[::-1])
    return b"\xff\xd8" + segments + encode(xmp=xmp())[2:]


def jxl(kind, content):
    boxes = [(b"JXL ", b"\r\n\x87\n"), (b"ftyp", b"jxl \0\0\0\0jxl "), (kind, content)]
    boxes += [(b"jxlc", imagecodecs.jpegxl_encode(np.zeros((64, 64, 3), np.uint8)))]
    return b"".join((len(body) + 8).to_bytes(4) + name + body for name, body in boxes)


def samsung(value):
    return encode() + b'\0\0PhotoEditor_Re_Edit_Data{"isBlending":true,"genAIType":%d}SEFHk\0\0\0SEFT' % value


DECLARED = {
    **{f"xmp in {kind}": (encode(kind, xmp=GENERATED), "generated") for kind in ("JPEG", "WEBP", "AVIF")},
    "xmp in TIFF": (encode("TIFF", tiffinfo={700: GENERATED}), "generated"),
    "xmp in GIF": (
        encode("GIF")[:-1] + b"!\xff\x0bXMP DataXMP" + GENERATED[:-1] + bytes([1, *range(255, -1, -1), 0, 59]),
        "generated",
    ),
    "xmp in JPEG XL": (jxl(b"brob", b"xml " + imagecodecs.brotli_encode(GENERATED)), "generated"),
    "plain text": (png(**{"XML:com.adobe.xmp": GENERATED.decode().replace("\ufeff", "")}), "generated"),
    "raw profile": (png(True, **{"Raw profile type xmp": f"\nxmp\n  99\n{GENERATED.hex('\n', 36)}\n"}), "generated"),
    "extended xmp": (extended(GENERATED), "generated"),
    "placed in it": (
        encode(xmp=xmp("", f'<p:Pantry><rdf:li p:DigitalSourceType="{IPTC}trainedAlgorithmicMedia"/></p:Pantry>')),
        "edited",
    ),
    "comment in JPEG": (tagged("JPEG", UserComment=b"UNICODE\0" + SETTINGS.encode("utf-16-be")), "generated"),
    "comment in WebP": (tagged("WEBP", UserComment=b"UNICODE\0" + SETTINGS.encode("utf-16-le")), "generated"),
    "inpainting": (png(parameters=SETTINGS + ", Mask blur: 4"), "edited"),
    "graph": (tagged("WEBP", Make='workflow:{"nodes": []}', Model=f"prompt:{GRAPH}"), "generated"),
    "Fooocus": (png(parameters='{"prompt": "a secret"}', fooocus_scheme="fooocus"), "generated"),
    "InvokeAI": (png(invokeai_metadata='{"positive_prompt": "a secret"}'), "generated"),
    "NovelAI": (png(Software="NovelAI", Description="a secret"), "generated"),
    "Midjourney": (png(Description="a secret --v 6 Job ID: 0a1b2c3d-0000-4000-8000-0123456789ab"), "generated"),
    "AIGC in xmp": (encode(xmp=xmp(f"p:AIGC='{LABEL}'")), "generated"),
    "AIGC in exif": (tagged("JPEG", UserComment=b'ASCII\0\0\0{"AIGC": %b}' % LABEL.encode()), "generated"),
    "Samsung": (samsung(1), "edited"),
}


@pytest.mark.parametrize("name", DECLARED)
def test_each_way_to_declare_ai_is_a_finding(findings, name):
    file, kind = DECLARED[name]
    (finding,), found = findings(file), provenance_of(file)
    assert finding.kind == "declared_ai" and kind in finding.summary and found["ai_origin"]["kind"] == kind
    assert found["camera"] is None and "secret" not in f"{finding} {found}"


def test_ordinary_words_and_editors_declare_nothing(findings):
    caption = "Steps: 20 to the door. A sampler: embroidered. Shown at a Midjourney talk."
    for file in samsung(0), png(Description=caption), tagged("JPEG", Software="Adobe Photoshop 26.0", Model="Firefly"):
        assert findings(file) == ()


def test_a_declaration_reaches_the_row_and_leaves_the_verdict(toy_model):
    analyzer, scene = Analyzer(toy_model), Image.fromarray(data.camera())
    plain, declared = (analyzer.analyze(encode(image=scene, **settings)) for settings in ({}, {"xmp": GENERATED}))
    assert declared.verdict == plain.verdict and "declared_ai: Its XMP" in describe(declared.to_dict()).plain


def test_reported_declarations(findings, shared):
    for file in (shared / "reported").glob("ai-*"):
        (finding,) = findings(file)
        assert finding.kind == "declared_ai" and ("edited" if "edit" in file.name else "generated") in finding.summary


@pytest.mark.parametrize(
    ("tags", "conflict"),
    [
        ({"DateTime": "2021:03:01 10:00:00"}, True),
        ({"DateTimeDigitized": "2020:03:04 05:06:07"}, True),
        ({"DateTime": "2021:03:03 15:00:00"}, False),
        ({"DateTime": "2024:01:01 00:00:00", "DateTimeDigitized": "2023:01:01 00:00:00"}, False),
        ({"DateTime": "1970:01:01 00:00:00", "DateTimeDigitized": "2002:12:08 12:00:00"}, False),
        ({"DateTime": "2021:02:31 10:00:00"}, False),
    ],
)
def test_dates_that_cannot_both_be_true(findings, tags, conflict):
    found = findings(tagged("JPEG", DateTimeOriginal="2021:03:04 05:06:07", **tags))
    assert [one.kind for one in found] == ["metadata_conflict"] * conflict


def with_thumbnail(pixels, original, orientation=1):
    """The thumbnail has bars, as a camera's."""
    thumbnail = encode(image=ImageOps.pad(Image.fromarray(original), (160, 120)))
    directories = struct.pack("<HHHIII", 1, 274, 3, 1, orientation, 26)
    directories += struct.pack("<H" + "HHII" * 2 + "I", 2, 513, 4, 1, 56, 514, 4, 1, len(thumbnail), 0)
    return encode(image=Image.fromarray(pixels), exif=b"Exif\0\0II*\0\x08\0\0\0" + directories + thumbnail)


@given(st.integers(0, 3), st.integers(0, 150), st.integers(0, 100), st.floats(0.7, 1.4))
def test_bars_crops_turns_and_tone_are_no_conflict(findings, turns, left, top, gamma):
    scene = data.coffee()
    later = np.uint8(255 * (np.rot90(scene[top:, left:], turns) / 255) ** gamma)
    assert findings(with_thumbnail(later, scene)) == ()


def test_a_pages_margins_are_no_bars(findings):
    sheet = np.full((1200, 900, 3), 255, np.uint8)
    for top in range(300, 800, 191):
        sheet[top : top + 191, 300:600] = np.where(data.page()[:, top // 12 :][:, :300, None] < 90, 0, 255)
    assert findings(with_thumbnail(sheet, np.rot90(sheet))) == ()


def test_a_thumbnail_that_shows_something_else_is_boxed(findings):
    scene, edited = data.coffee(), data.coffee()
    edited[40:120, 460:560] = data.astronaut()[350:430, 300:400]
    for orientation, box in (1, (460, 40, 100, 80)), (6, (280, 460, 80, 100)):
        (finding,) = findings(with_thumbnail(edited, scene, orientation))
        assert finding.kind == "metadata_conflict" and finding.box == pytest.approx(box, abs=20)
    assert "another picture" in findings(with_thumbnail(data.chelsea(), scene))[0].summary
