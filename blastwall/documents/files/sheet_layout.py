"""What a worksheet has beside its cells' values. openpyxl gives none of it while it streams."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from blastwall.documents.files import limits
from blastwall.documents.files.office import Package

_DRAWN = {"pic": "picture", "chart": "chart", "relIds": "diagram", "txBody": "text frame"}


class Merge(NamedTuple):
    """Rows count from 1 and columns from 0. The ends are part of it."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Layout:
    merges: dict[int, list[Merge]] = field(default_factory=dict)
    """By their first row."""
    hides: bool = False
    """Some rows or columns are hidden."""
    left_out: Counter[str] = field(default_factory=Counter)


def sheet_parts(package: Package) -> dict[str, tuple[str, str]]:
    """By its name: the kind and the part of each sheet."""
    main = package.main()
    links = package.links(main)
    return {
        sheet.get("name"): links[link]
        for sheet in package.root(main).iter("{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id") and link in links
    }


def layout_of(package: Package, part: str) -> Layout:
    from lxml import etree
    from openpyxl.utils import range_boundaries

    layout = Layout()
    tags = [f"{{*}}{name}" for name in ("row", "col", "mergeCell", "oddHeader", "oddFooter")]
    with package.open(part) as content:
        for _, element in etree.iterparse(content, tag=tags, resolve_entities=False):
            tag = etree.QName(element).localname
            if tag == "mergeCell":
                left, top, right, bottom = range_boundaries(element.get("ref", "A1"))
                if left and top and right and bottom:
                    merge = Merge(top, bottom, left - 1, min(right, limits.COLUMNS) - 1)
                    layout.merges.setdefault(top, []).append(merge)
            elif tag.endswith(("Header", "Footer")):
                layout.left_out[f"page {tag.removeprefix('odd').lower()}"] += bool(element.text)
            layout.hides = layout.hides or element.get("hidden") in ("1", "true")
            element.clear()
    layout.left_out["embedded file"] = len(package.linked(part, "oleObject", "package"))
    for other in package.linked(part, "comments", "drawing"):
        with suppress(SyntaxError):
            root = package.root(other)
            for name, what in (_DRAWN | {"comment": "comment"}).items():
                layout.left_out[what] += sum(1 for _ in root.iter(f"{{*}}{name}"))
    return layout
