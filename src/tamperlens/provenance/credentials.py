"""C2PA Content Credentials, validated without the network."""

import base64
import hashlib
import io
import json
import os
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tamperlens.errors import TamperlensError, UsageError
from tamperlens.photo import jpeg
from tamperlens.provenance.ai_origin import Declaration
from tamperlens.provenance.manifests import declared, describe
from tamperlens.provenance.metadata import clean_text
from tamperlens.results import CredentialsState, Manifest

if TYPE_CHECKING:
    import c2pa

# Every manifest store opens with a JUMBF description box whose type starts with these letters.
_STORE_MARK = b"jumdc2pa"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_UNTRUSTED, _EXPIRED = "signingCredential.untrusted", "signingCredential.expired"
_MISPLACED = "exclusion does not match the manifest location"
# By a part of the status code; the first that fits is given.
_FAILURES = {
    "Hash.mismatch": "the file was changed after it was signed, in its picture or its metadata",
    "claimSignature": "their signature does not match, so they were altered or forged",
    "hashedURI.mismatch": "their record of the file’s history was altered after it was signed",
    "signingCredential": "the signer’s certificate is revoked, or not fit for signing",
    "": "they are damaged or incomplete, so they vouch for nothing",
}


@dataclass(frozen=True)
class Credentials:
    state: CredentialsState = "absent"
    reason: str | None = None
    manifest: Manifest | None = None
    """The latest manifest's signer, time, generator and actions."""
    declared: Declaration | None = None
    failure: str | None = None
    """Why they are `invalid`, for an editor."""


def load_trust_list(path: str | os.PathLike[str]) -> str:
    """The certificates of a PEM file, checked now so that a wrong file cannot pass for a list that trusts nobody."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"The trust list {os.fspath(path)} cannot be read: {error.strerror}.") from error
    text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "latin-1", errors="replace")
    anchors = "".join("\n".join(block.splitlines()) + "\n" for block in _CERTIFICATE.findall(text))
    if not anchors:
        raise UsageError(f"The trust list {os.fspath(path)} holds no certificate in PEM form (BEGIN CERTIFICATE).")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=anchors)
    except (ssl.SSLError, TypeError) as error:
        raise UsageError(f"The trust list {os.fspath(path)} holds a damaged certificate.") from error
    return anchors


def read_credentials(data: bytes, trust_anchors: str | None) -> Credentials:
    return _validate(data, trust_anchors) if _STORE_MARK in data else Credentials()


@lru_cache(maxsize=1)
def read_pdf_credentials(data: bytes, trust_anchors: str | None) -> Credentials:
    """A PDF may hold its store compressed. Each of its pictures asks, so the answer is kept."""
    return _validate(data, trust_anchors)


def _validate(data: bytes, trust_anchors: str | None) -> Credentials:
    import c2pa

    try:
        with c2pa.Reader(None, io.BytesIO(data), context=_offline_context(trust_anchors)) as reader:
            store = json.loads(reader.json())
            statuses = store.get("validation_status") or []
            misplaced = [one for one in statuses if _MISPLACED in one.get("explanation", "")]
            intact = misplaced and _hash_holds(json.loads(reader.detailed_json()), data)
    except c2pa.C2paError as error:
        # By text, because the refusal to fetch a remote manifest has no exception type of its own.
        absent = str(error).startswith(("ManifestNotFound", "NotSupported", "Remote")) or _STORE_MARK not in data
        return Credentials() if absent else Credentials("invalid", clean_text(str(error)), failure=_FAILURES[""])

    codes = {status["code"] for status in statuses}
    identity = [
        one for one in statuses if "cawg." in one["code"] + one.get("url", "") and "hashedURI" not in one["code"]
    ]
    failed = [
        status
        for status in statuses
        if status["code"] not in (_UNTRUSTED, _EXPIRED) and status not in (identity + misplaced if intact else identity)
    ]
    manifests, label = store.get("manifests", {}), store.get("active_manifest")
    manifest = manifests.get(label, {})
    passed = {one["code"] for one in store.get("validation_results", {}).get("activeManifest", {}).get("success", [])}
    # For the first version of claims, the library calls any time-stamp authority trusted.
    summary = describe(manifest, "timeStamp.trusted" in passed and manifest.get("claim_version", 1) > 1)
    origin = declared(manifests, label)
    if failed:
        reasons = (clean_text(f"{one.get('explanation', 'failed')} ({one['code']})") or "" for one in failed)
        failure = next(words for part, words in _FAILURES.items() if any(part in one["code"] for one in failed))
        return Credentials("invalid", "; ".join(dict.fromkeys(reasons)), summary, origin, failure)
    trusted = "signingCredential.trusted" in passed
    remarks = {
        "The signer is on your trust list.": trusted,
        "The signer is not on your trust list.": not trusted,
        "A certificate has expired, and no trusted time stamp shows that it was used before then.": _EXPIRED in codes,
        "The picture is as it was signed, but the signature leaves out some of the file’s metadata.": intact,
        "The identity of a person or an organisation that they name could not be verified.": identity,
    }
    state: CredentialsState = "valid" if trusted and not intact and _EXPIRED not in codes else "untrusted"
    return Credentials(state, " ".join(words for words, holds in remarks.items() if holds), summary, origin)


def _hash_holds(store: dict[str, Any], data: bytes) -> bool:
    """Early cameras left a JPEG's metadata out of its hash. The library then stops, without checking the picture."""
    with suppress(KeyError, TypeError, ValueError, TamperlensError):
        signed = store["manifests"][store["active_manifest"]]["assertion_store"]["c2pa.hash.data"]
        (left_out,) = signed["exclusions"]
        start, end = left_out["start"], left_out["start"] + left_out["length"]
        digest = base64.b64encode(hashlib.new(signed["alg"], data[:start] + data[end:]).digest()).decode()
        return digest in signed["hash"] and end <= jpeg.start_of_picture(data)
    return False


@lru_cache(maxsize=4)
def _offline_context(trust_anchors: str | None) -> c2pa.Context:
    """By default the library fetches remote manifests. It ignores a misspelt key, so a test watches a mock server."""
    import c2pa

    settings: dict[str, Any] = {
        "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
        "core": {"allowed_network_hosts": []},
    }
    if trust_anchors:
        # As anchors, the certificates vouch for those that they issued; as the allowed list, for themselves.
        trusted = {"trust_kind": "manifest", "trust_anchors": trust_anchors, "allowed_list": trust_anchors}
        settings["trust"] = {"anchors": [trusted, {"trust_kind": "tsa", "trust_anchors": trust_anchors}]}
    return c2pa.Context.from_dict(settings)
