import io
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import c2pa
import pikepdf
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID
from PIL import Image

from tamperlens import Analyzer
from tamperlens.errors import UsageError
from tamperlens.photo import load_photo
from tamperlens.provenance import load_trust_list, read_provenance

AI = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"


class Authority:
    """A root certificate, and a signer that it vouches for."""

    def __init__(self, lifetime=timedelta(days=1)):
        self._root_key, self._key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        self.root, self.leaf = self._certify(self._root_key, True), self._certify(self._key, False, lifetime)

    def _certify(self, key, is_root, lifetime=timedelta(days=1), use=ExtendedKeyUsageOID.EMAIL_PROTECTION):
        root, signer = (x509.Name.from_rfc4514_string(f"CN={name},O={name}") for name in ("Test Root", "Test Desk"))
        now, public = datetime.now(UTC), key.public_key()
        builder = x509.CertificateBuilder(
            root, root if is_root else signer, public, x509.random_serial_number(), None, None
        )
        builder = builder.not_valid_before(now - timedelta(days=1)).not_valid_after(now + lifetime)
        for extension, critical in [
            (x509.BasicConstraints(is_root, None), True),
            (x509.KeyUsage(True, False, False, False, False, is_root, is_root, False, False), True),
            (x509.SubjectKeyIdentifier.from_public_key(public), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(self._root_key.public_key()), False),
            *([] if is_root else [(x509.ExtendedKeyUsage([use]), use == ExtendedKeyUsageOID.TIME_STAMPING)]),
        ]:
            builder = builder.add_extension(extension, critical)
        return builder.sign(self._root_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()

    def sign(
        self,
        kind="jpeg",
        remote=None,
        actions=({"action": "c2pa.created", "digitalSourceType": AI},),
        ingredient=None,
        clock=None,
    ):
        plain, signed = io.BytesIO(), io.BytesIO()
        Image.effect_mandelbrot((96, 96), (-2, -1, 1, 1), 50).convert("RGB").save(plain, kind)
        manifest = {
            "claim_generator_info": [{"name": "Test Writer"}],
            "assertions": [{"label": "c2pa.actions", "data": {"actions": actions}}],
        }
        signer = c2pa.Signer.from_callback(
            lambda claim: self._key.sign(claim, ec.ECDSA(hashes.SHA256())), c2pa.C2paSigningAlg.ES256, self.leaf, clock
        )
        settings = {"verify": {"remote_manifest_fetch": False, "ocsp_fetch": False}}
        builder = c2pa.Builder(manifest, context=c2pa.Context.from_dict(settings))
        if ingredient:
            relationship, file = ingredient
            builder.add_ingredient({"relationship": relationship, "label": "it"}, "image/jpeg", io.BytesIO(file))
        if remote:
            builder.set_remote_url(remote)
            builder.set_no_embed()
        plain.seek(0)
        builder.sign(signer, f"image/{kind}", plain, signed)
        return signed.getvalue()

    @contextmanager
    def clock(self, folder):
        """The address of a time-stamp authority on the loopback interface."""
        key = ec.generate_private_key(ec.SECP256R1())
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        (folder / "tsa.pem").write_text(pem.decode() + self._certify(key, False, use=ExtendedKeyUsageOID.TIME_STAMPING))
        (folder / "tsa.cnf").write_text(
            "[tsa]\ndefault_tsa=a\n[a]\nserial=serial\nsigner_cert=tsa.pem\nsigner_key=tsa.pem\n"
            "signer_digest=sha256\ndigests=sha256\ndefault_policy=1.2.3\n"
        )

        class Stamper(BaseHTTPRequestHandler):
            def do_POST(self):
                (folder / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
                command = ["openssl", "ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query"]
                stamp = subprocess.check_output(command, cwd=folder)
                self.send_response(200)
                self.send_header("Content-Type", "application/timestamp-reply")
                self.end_headers()
                self.wfile.write(stamp)

        with HTTPServer(("127.0.0.1", 0), Stamper) as mock:
            threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
            yield f"http://127.0.0.1:{mock.server_port}"
            mock.shutdown()


@pytest.fixture(scope="module")
def authority():
    return Authority()


def provenance_of(file, anchors=None):
    return read_provenance(load_photo(file), anchors)


@pytest.mark.parametrize(
    ("folder", "state"),
    [("c2pa-valid", "untrusted"), ("c2pa-broken", "invalid"), ("c2pa-rejected", "untrusted"), ("c2pa-none", "absent")],
)
def test_public_test_files(shared, folder, state):
    found = [provenance_of(file) for file in (shared / "formats" / folder).iterdir()]
    assert {one["c2pa"] for one in found} == {state}
    if state == "invalid":
        assert all("mismatch" in one["c2pa_reason"] and "untrusted" not in one["c2pa_reason"] for one in found)
    assert "43.15" not in str(found)  # the camera file's manifest holds its position


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff", "gif", "avif"])
def test_a_signed_file_is_valid_only_with_its_certificate_trusted(authority, kind):
    signed = authority.sign(kind)
    found = provenance_of(signed, authority.root)
    assert (found["c2pa"], found["c2pa_reason"]) == ("valid", "The signer is on your trust list.")
    assert found["c2pa_manifest"] == {
        "signer": "Test Desk",
        "signed": None,
        "generator": "Test Writer",
        "actions": ["c2pa.created"],
    }
    assert found["ai_origin"] == {"kind": "generated", "declared_in": "c2pa"}
    assert provenance_of(signed)["c2pa"] == "untrusted"
    assert provenance_of(signed, Authority().root)["c2pa"] == "untrusted"


def test_a_signers_own_certificate_can_be_trusted_but_not_a_namesakes(authority):
    signed = authority.sign()
    assert provenance_of(signed, authority.leaf)["c2pa"] == "valid"
    assert provenance_of(signed, Authority().leaf)["c2pa"] == "untrusted"


def test_a_changed_file_is_invalid_even_from_a_trusted_signer(authority):
    signed = bytearray(authority.sign())
    signed[signed.rindex(b"\xff\xdb") + 20] += 1
    found = provenance_of(bytes(signed), authority.root)
    assert found["c2pa"] == "invalid"
    assert "dataHash.mismatch" in found["c2pa_reason"]


def test_a_manifest_that_cannot_be_parsed_is_invalid(authority):
    found = provenance_of(authority.sign().replace(b"cbor", b"cbxr"))
    assert found["c2pa"] == "invalid"
    assert found["c2pa_reason"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_analyzer_takes_a_trust_list_saved_on_windows(authority, toy_model, tmp_path, encoding):
    path = tmp_path / "trust.pem"
    path.write_text(f"Our desk\n{Authority().root}\n{authority.root}", encoding=encoding, newline="\r\n")
    assert Analyzer(toy_model, trust_list=path).analyze(authority.sign()).provenance["c2pa"] == "valid"


def test_a_wrong_trust_list_is_refused_with_the_cause(authority, tmp_path):
    path = tmp_path / "trust.pem"
    with pytest.raises(UsageError, match="cannot be read"):
        load_trust_list(path)
    path.write_text("<html>")
    with pytest.raises(UsageError, match="no certificate"):
        load_trust_list(path)
    path.write_text(authority.root.replace("MII", "AAA", 1))
    with pytest.raises(UsageError, match="damaged"):
        load_trust_list(path)


def test_a_remote_manifest_is_never_fetched(authority):
    requests = []

    class Watcher(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Watcher) as mock:
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        # The appended mark of a manifest store makes sure that the file reaches the library.
        signed = authority.sign(remote=f"http://127.0.0.1:{mock.server_port}/manifest") + b"jumdc2pa"
        found, ours = provenance_of(signed), list(requests)
        with suppress(c2pa.C2paError):
            c2pa.Reader("image/jpeg", io.BytesIO(signed))
        mock.shutdown()
    assert ours == []
    assert requests == ["/manifest"], "the library's defaults no longer reach the mock, so this test shows nothing"
    assert found["c2pa"] == "absent"
    assert "not fetched" in found["c2pa_reason"]


def test_only_credentials_that_fail_are_a_finding(findings, shared):
    for file in (shared / "formats").glob("c2pa-*/*"):
        assert [one.kind for one in findings(file)] == ["credentials"] * ("broken" in file.parent.name)
        assert (provenance_of(file)["c2pa_manifest"] or {}).get("signed") is None
    genuine = (shared / "formats/c2pa-rejected/truepic-20230212-camera.jpg").read_bytes()
    assert "as it was signed" in provenance_of(genuine)["c2pa_reason"]
    changed = bytearray(genuine)
    changed[genuine.rindex(b"\xff\xdb") + 20] += 1
    assert "changed after it was signed" in findings(bytes(changed))[0].summary


def test_a_generated_ingredient_is_told_from_a_generated_picture(authority, findings):
    def action(name):
        return {"action": f"c2pa.{name}", "parameters": {"ingredientIds": ["it"]}}

    generated, taken = (
        authority.sign(),
        {"action": "c2pa.created", "digitalSourceType": AI.replace("trainedAlgorithmicMedia", "digitalCapture")},
    )
    placed = authority.sign(actions=[taken, action("placed")], ingredient=("componentOf", generated))
    cropped = authority.sign(actions=[action("opened"), {"action": "c2pa.cropped"}], ingredient=("parentOf", generated))
    filled = authority.sign(
        actions=[taken, {"action": "c2pa.edited", "digitalSourceType": AI, "softwareAgent": {"name": "Filler"}}]
    )
    for file, words in (
        (placed, "edited with AI"),
        (cropped, "generated by AI (Test Writer)"),
        (filled, "edited with AI (Filler)"),
    ):
        (finding,) = findings(file)
        assert finding.kind == "declared_ai" and words in finding.summary
    assert findings(authority.sign(actions=[taken])) == ()


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl writes the time stamp")
def test_an_expired_certificate_is_no_failure_and_a_trusted_time_stamp_keeps_it_valid(findings, tmp_path):
    brief, started = Authority(timedelta(seconds=5)), time.time()
    with brief.clock(tmp_path) as clock:
        stamped, unstamped = brief.sign(clock=clock), brief.sign()
    time.sleep(max(0, started + 6 - time.time()))
    found = provenance_of(stamped, brief.root)
    assert found["c2pa"] == "valid" and found["c2pa_manifest"]["signed"]
    for file, anchors in (stamped, None), (unstamped, brief.root):
        found = provenance_of(file, anchors)
        assert (found["c2pa"], found["c2pa_manifest"]["signed"]) == ("untrusted", None)
        assert "expired" in found["c2pa_reason"] and [one.kind for one in findings(file, anchors)] == ["declared_ai"]


def test_a_pdfs_own_credentials_are_read(authority, findings):
    """The library signs no PDF, so these are a photo's credentials, which must then fail."""
    plain, file = io.BytesIO(), io.BytesIO()
    Image.new("RGB", (64, 64)).save(plain, "PDF")
    signed = authority.sign("png")
    at = signed.index(b"caBX")
    pdf = pikepdf.open(plain)
    store = pdf.make_stream(signed[at + 4 : at + 4 + int.from_bytes(signed[at - 4 : at])])
    pdf.Root.AF = [pdf.make_indirect(pikepdf.Dictionary(AFRelationship=pikepdf.Name.C2PA_Manifest, EF={"/F": store}))]
    pdf.save(file, compress_streams=False)
    assert provenance_of(file.getvalue())["c2pa_manifest"]["signer"] == "Test Desk"
    assert findings(file.getvalue())[1].summary.startswith("The PDF’s Content Credentials fail")
