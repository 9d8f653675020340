"""What the manifests of a C2PA store say: who signed, and whether AI made the picture or a part of it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tamperlens.provenance.ai_origin import Declaration, source_kind
from tamperlens.provenance.metadata import clean_text
from tamperlens.results import Manifest


def describe(manifest: dict[str, Any], time_is_trusted: bool) -> Manifest:
    """Only named fields are copied, since assertions can hold a GPS position."""
    signature = manifest.get("signature_info") or {}
    actions = (clean_text(action.get("action")) for action in _actions(manifest))
    return {
        "signer": clean_text(signature.get("issuer")) or clean_text(signature.get("common_name")),
        "signed": clean_text(signature.get("time")) if time_is_trusted else None,
        "generator": _generator(manifest),
        "actions": list(dict.fromkeys(filter(None, actions))),
    }


def declared(manifests: dict[str, Any], label: str | None) -> Declaration | None:
    """A picture keeps the origin of its parent. One that has a generated ingredient placed in it is edited.

    Each manifest is taken out of `manifests` as it is read, so a loop of them ends.
    """
    manifest, found = manifests.pop(label, {}) if label else {}, []
    for action in _actions(manifest):
        if kind := source_kind(action.get("digitalSourceType")):
            agent = action.get("softwareAgent")
            tool = clean_text(agent.get("name") if isinstance(agent, dict) else agent) or _generator(manifest)
            is_origin = action.get("action") in ("c2pa.created", "c2pa.opened")
            found.append(Declaration(kind if is_origin else "edited", "c2pa", tool))
    for ingredient in sorted(manifest.get("ingredients", []), key=lambda one: one.get("relationship") != "parentOf"):
        kind = source_kind(ingredient.get("digital_source_type"))
        if origin := declared(manifests, ingredient.get("active_manifest")) or (kind and Declaration(kind, "c2pa")):
            found.append(origin if ingredient.get("relationship") == "parentOf" else origin._replace(kind="edited"))
    return max(found, key=lambda one: one.kind == "generated", default=None)


def _generator(manifest: dict[str, Any]) -> str | None:
    generators = [info.get("name") for info in manifest.get("claim_generator_info") or []]
    return clean_text(generators[0] if generators else manifest.get("claim_generator"))


def _actions(manifest: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each with what its templates add."""
    for assertion in manifest.get("assertions", []):
        with suppress(KeyError, TypeError, AttributeError):  # an assertion's data has whatever shape its writer chose
            if assertion["label"].startswith("c2pa.actions"):
                templates = {one["action"]: one for one in assertion["data"].get("templates", ())}
                for action in assertion["data"]["actions"]:
                    yield templates.get("*", {}) | templates.get(action["action"], {}) | action
