"""C2PA Content Credentials, validated without the network."""

import io
import json
import os
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tamperlens.errors import UsageError
from tamperlens.provenance.metadata import clean_text
from tamperlens.results import CredentialsState, Manifest

if TYPE_CHECKING:
    import c2pa

# Every manifest store opens with a JUMBF description box whose type starts with these letters.
_STORE_MARK = b"jumdc2pa"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_STATES: dict[str, CredentialsState] = {"Trusted": "valid", "Valid": "untrusted"}
_UNTRUSTED = "signingCredential.untrusted"


@dataclass(frozen=True)
class Credentials:
    state: CredentialsState = "absent"
    reason: str | None = None
    manifest: Manifest | None = None
    """The latest manifest's signer, time, generator and actions."""
    source_types: list[str] = field(default_factory=list)
    """The IPTC digital source types that it, or a manifest of an ingredient, declares."""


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
    if _STORE_MARK not in data:
        return Credentials()
    import c2pa

    try:
        with c2pa.Reader(None, io.BytesIO(data), context=_offline_context(trust_anchors)) as reader:
            store = json.loads(reader.json())
    except c2pa.C2paError as error:
        # By text, because the refusal to fetch a remote manifest has no exception type of its own.
        absent = str(error).startswith(("ManifestNotFound", "NotSupported", "Remote"))
        return Credentials() if absent else Credentials("invalid", clean_text(str(error)))

    state = _STATES.get(store.get("validation_state"), "invalid")
    failures = [
        clean_text(f"{status.get('explanation', 'failed')} ({status['code']})") or ""
        for status in store.get("validation_status") or []
        if (status["code"] == _UNTRUSTED) == (state == "untrusted")
    ]
    manifests = store.get("manifests", {})
    return Credentials(
        state,
        None if state == "valid" else "; ".join(dict.fromkeys(failures)) or None,
        _describe(manifests.get(store.get("active_manifest"), {})),
        [kind for manifest in manifests.values() for kind in _of_actions(manifest, "digitalSourceType")],
    )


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
        settings["trust"] = {"anchors": [trusted]}
    return c2pa.Context.from_dict(settings)


def _describe(manifest: dict[str, Any]) -> Manifest:
    """Only named fields are copied, since assertions can hold a GPS position."""
    signature = manifest.get("signature_info") or {}
    generators = [info.get("name") for info in manifest.get("claim_generator_info") or []]
    return {
        "signer": clean_text(signature.get("issuer")) or clean_text(signature.get("common_name")),
        "signed": clean_text(signature.get("time")),
        "generator": clean_text(generators[0] if generators else manifest.get("claim_generator")),
        "actions": _of_actions(manifest, "action"),
    }


def _of_actions(manifest: dict[str, Any], key: str) -> list[str]:
    """The distinct values of one field over the manifest's actions."""
    values: list[str | None] = []
    for assertion in manifest.get("assertions", []):
        with suppress(KeyError, TypeError, AttributeError):  # an assertion's data has whatever shape its writer chose
            if assertion["label"].startswith("c2pa.actions"):
                values += [clean_text(action.get(key)) for action in assertion["data"]["actions"]]
    return list(dict.fromkeys(filter(None, values)))
