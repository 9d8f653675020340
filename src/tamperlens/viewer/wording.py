"""The plain words for verdicts, findings, decisions and provenance."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tamperlens.provenance.ai_origin import PLACES
from tamperlens.results import Verdict


@dataclass(frozen=True)
class Answer:
    headline: str
    label: str
    error_rate: str
    """Holds `{rate}`, the false-alarm rate in words."""
    limit: str
    """Completes "This does not prove"."""


ANSWERS = {
    Verdict.NO_EVIDENCE: Answer(
        "No signs of editing found",
        "No evidence",
        "The test is set to flag only about {rate} unedited photos, so it misses many real edits.",
        "that the photo is authentic. A careful edit, a wholly AI-made picture, a staged scene or a false caption "
        "can all pass.",
    ),
    Verdict.INCONCLUSIVE: Answer(
        "Cannot tell",
        "Cannot tell",
        "Unedited photos often land here. A firm answer needs evidence that only about {rate} of them show.",
        "anything either way. Ask for the original file, since every resize and re-save erases evidence.",
    ),
    Verdict.TAMPERED: Answer(
        "Signs of editing found",
        "Signs of editing",
        "The test is set so that about {rate} ordinary, unedited photos get this answer by mistake.",
        "who changed the photo, or why. Harmless retouching leaves the same signs as a fake.",
    ),
}

LABELS = {
    "tampered": ANSWERS[Verdict.TAMPERED].label,
    "findings": "Findings to check",
    "inconclusive": ANSWERS[Verdict.INCONCLUSIVE].label,
    "no_evidence": ANSWERS[Verdict.NO_EVIDENCE].label,
    "error": "Not analysed",
}
"""By tone, in the order of a list's filters."""

STATES = {
    "confirmed": "Confirmed",
    "dismissed": "Dismissed",
    "deferred": "Deferred",
    "undecided": "Note",
    "undone": "Undone",
}

DECISION_FILTERS = {
    "to_review": "To review",
    **{state: state.capitalize() for state in ("confirmed", "dismissed", "deferred", "undecided")},
    "outdated": "About an earlier file",
}

WEAK_TITLES = {"edit": "Weak sign", "text_edit": "Weak sign in text", "copy": "Possible copy"}
TITLES = {
    "edit": "Suspect area",
    "text_edit": "Suspect text",
    "copy": "Copy of another area",
    "overlay": "Covered text",
    "revision": "Changed in a later save",
    "reuse": "Reuse",
    "declared_ai": "Declared AI origin",
    "credentials": "Content Credentials fail",
    "metadata_conflict": "The metadata contradicts the file",
}

CREDENTIALS = {
    "valid": ("Valid", "Intact, and signed by someone on your trust list."),
    "untrusted": (
        "Signer not trusted",
        "Intact, but not vouched for by a trust list that you supplied. Anyone can sign a file under any name.",
    ),
    "invalid": (
        "Failed validation",
        "This need not mean that pixels were changed: a change to the metadata is enough.",
    ),
    "absent": ("None", "Most photos have none."),
}

_AI_KINDS = {"generated": "made by AI", "edited": "edited with AI"}


def answer(verdict: str, findings: int) -> Answer:
    """A photo with any finding never reads as clean."""
    plain = ANSWERS[Verdict(verdict)]
    if verdict != Verdict.NO_EVIDENCE or not findings:
        return plain
    count = f"{findings} finding{'s' if findings > 1 else ''} to check"
    return replace(plain, headline=count, label=count)


def finding_title(kind: str, weak: bool = False) -> str:
    """`weak` is for a region whose score some authentic photos reach."""
    title = TITLES.get(kind, kind.replace("_", " ").capitalize())
    return WEAK_TITLES.get(kind, title) if weak else title


def rate_in_words(rate: float) -> str:
    """0.02 as `1 in 50`."""
    return f"1 in {round(1 / rate):,}"


def photo_name(file: str, page: int | None, part: int | None) -> str:
    return file + (f", page {page}" if page else "") + (f", photo {part}" if part else "")


def ai_declaration(provenance: Mapping[str, Any]) -> str | None:
    origin = provenance.get("ai_origin")
    return f"{PLACES[origin['declared_in']]} that it was {_AI_KINDS[origin['kind']]}." if origin else None


def readable_date(date: str | None) -> str | None:
    return date and re.sub(r"(T[\d:]+)[.\d]*([+-].*)?", r"\1 \2", date.replace("Z", "+00:00")).replace("T", " ").strip()


def metadata_rows(provenance: Mapping[str, Any]) -> dict[str, str]:
    """What the file says of itself, by label, without what it leaves unsaid."""
    taken, created = provenance.get("taken"), provenance.get("created")
    quality, earlier = provenance.get("jpeg_quality"), provenance.get("earlier_jpeg_quality")
    return _present(
        {
            "Camera": provenance.get("camera"),
            "Lens": provenance.get("lens"),
            "Software": ", ".join(provenance.get("software", [])),
            "Taken": readable_date(taken),
            "Created": readable_date(created) if created != taken else None,
            "Modified": readable_date(provenance.get("modified")),
            "JPEG quality": quality and f"About {quality} of 100",
            "Earlier save": earlier and f"Saved before as a JPEG, at a quality of about {earlier}",
        }
    )


def credential_rows(provenance: Mapping[str, Any]) -> dict[str, str]:
    manifest = provenance.get("c2pa_manifest") or {}
    actions = (action.removeprefix("c2pa.").replace("_", " ") for action in manifest.get("actions", []))
    return _present(
        {
            "Reason": provenance.get("c2pa_reason"),
            "Signer" if provenance["c2pa"] == "valid" else "Claimed signer": manifest.get("signer"),
            "Signed": readable_date(manifest.get("signed")),
            "Written by": manifest.get("generator"),
            "Actions": ", ".join(actions),
        }
    )


def _present(rows: dict[str, Any]) -> dict[str, str]:
    return {label: value for label, value in rows.items() if value}
