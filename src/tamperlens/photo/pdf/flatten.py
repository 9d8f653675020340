"""Rewrites a PDF in memory, so that PDFium lists what annotations and patterns draw among a page's own objects."""

import io
import re
from collections.abc import Iterator

import pikepdf
from pikepdf import AnnotationFlag, Array, Dictionary, Matrix, Name, Object, Stream, StreamDecodeLevel

_NOT_SHOWN = AnnotationFlag.hidden | AnnotationFlag.no_view


def flatten(pdf: pikepdf.Pdf, tag: str) -> bytes | None:
    """None if there is nothing to add. Each addition is marked with `tag` and its subtype, such as `Stamp`."""
    has_patterns = any(isinstance(one, Stream) and "/PatternType" in one for one in pdf.objects)
    changed = False
    for page in pdf.pages:
        added = [*_annotations(pdf, page), *(_patterns(pdf, page) if has_patterns else ())]
        if added:
            marked = (b"%b BMC %b EMC" % (Name(f"/{tag}{kind}").unparse(), content) for kind, content in added)
            page.contents_add(b"q\n", prepend=True)
            page.contents_add(b"\nQ\n" + b"\n".join(marked))
            changed = True
    if not changed:
        return None
    for page in pdf.pages:
        page.obj.Annots = Array()
    file = io.BytesIO()
    pdf.save(file, compress_streams=False, stream_decode_level=StreamDecodeLevel.none, fix_metadata_version=False)
    return file.getvalue()


def annotations(page: pikepdf.Page) -> list[Dictionary]:
    listed = page.obj.get("/Annots")
    return (
        [one for one in listed if isinstance(one, Dictionary) and "/Rect" in one] if isinstance(listed, Array) else []
    )


def field_entry(widget: Object, key: str) -> Object | None:
    """A form field's entry, which its widget may inherit."""
    return widget.get(key, widget.get("/Parent", Dictionary()).get(key))


def _annotations(pdf: pikepdf.Pdf, page: pikepdf.Page) -> Iterator[tuple[str, bytes]]:
    for entry in annotations(page):
        kind = "Signature" if field_entry(entry, "/FT") == Name.Sig else str(entry.get("/Subtype"))[1:]
        if "/AP" not in entry and kind in ("Square", "FreeText"):
            entry.AP = Dictionary(N=_default_appearance(pdf, entry))
        annotation = pikepdf.Annotation(entry)
        if isinstance(appearance := annotation.get_appearance_stream(Name.N), Stream):
            if "/OC" in entry:
                appearance.OC = entry.OC
            name = page.add_resource(appearance, Name.XObject)
            yield kind, annotation.get_page_content_for_appearance(name, page.rotation, 0, _NOT_SHOWN)


def _default_appearance(pdf: pikepdf.Pdf, entry: Dictionary) -> Stream:
    """Some libraries leave a box or a text box for the viewer to draw."""
    box, is_text = pikepdf.Rectangle(Array(entry.Rect)), entry.Subtype == Name.FreeText
    steps: list[tuple[list, str]] = [([Name.Opacity], "gs")]
    fill = list(entry.get("/C" if is_text else "/IC", ()))
    if operator := {1: "g", 3: "rg", 4: "k"}.get(len(fill)):
        steps += [(fill, operator), ([0, 0, box.width, box.height], "re"), ([], "f")]
    if is_text:
        named = re.search(r"(\d+(?:\.\d+)?)(?: Tf|pt)", f"{entry.get('/DA')} {entry.get('/DS')}")
        size = float(named[1]) if named else 12
        steps += [([0], "g"), ([], "BT"), ([Name.Sans, size], "Tf"), ([size], "TL"), ([1, box.height], "Td")]
        steps += [([line.encode("cp1252", "replace")], "'") for line in str(entry.get("/Contents", "")).splitlines()]
        steps += [([], "ET")]
    font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica, Encoding=Name.WinAnsiEncoding)
    return pdf.make_stream(
        pikepdf.unparse_content_stream([(operands, pikepdf.Operator(operator)) for operands, operator in steps]),
        Subtype=Name.Form,
        BBox=[0, 0, box.width, box.height],
        Resources={"/Font": {"/Sans": font}, "/ExtGState": {"/Opacity": {"/ca": entry.get("/CA", 1)}}},
    )


def _patterns(pdf: pikepdf.Pdf, page: pikepdf.Page) -> Iterator[tuple[str, bytes]]:
    """One tile of each pattern in use, clipped to nothing: it is there to be listed, not seen."""
    for pattern in _used_patterns(page, page.resources, set()):
        if "/XObject" in pattern.get("/Resources", ()):
            tile = pdf.make_stream(pattern.read_bytes(), Subtype=Name.Form, BBox=pattern.BBox)
            tile.Resources, tile.Matrix = pattern.Resources, pattern.get("/Matrix", Matrix().as_array())
            yield "Pattern", b"q 0 0 0 0 re W n %b Do Q" % page.add_resource(tile, Name.XObject).unparse()


def _used_patterns(content: pikepdf.Page | Object, resources: Object, seen: set[tuple[int, int]]) -> Iterator[Object]:
    """Pages often share their resources, so only the content tells which are theirs."""
    for step in pikepdf.parse_content_stream(content, "scn Do"):
        is_form = str(step.operator) == "Do"
        name = step.operands[-1] if step.operands else None
        used = (
            resources.get("/XObject" if is_form else "/Pattern", Dictionary()).get(name)
            if isinstance(name, Name)
            else None
        )
        if isinstance(used, Stream) and used.objgen not in seen:
            seen.add(used.objgen)
            if not is_form:
                yield used
            elif used.get("/Subtype") == Name.Form:
                yield from _used_patterns(used, used.get("/Resources", resources), seen)
