"""The parts of a DOCX or XLSX file. A link to a part that is missing is passed over, as Office does."""

import io
import posixpath
import zipfile
from typing import IO, Any
from urllib.parse import unquote


class Package:
    def __init__(self, data: bytes) -> None:
        """Call `check_office_zip` first."""
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._members = {name.lower().replace("\\", "/"): name for name in self._archive.namelist()}

    def links(self, part: str = "") -> dict[str, tuple[str, str]]:
        """By id: the kind and the name of each part that this one links to. "" is the package itself."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {}
        for link in self.root(listing) if listing in self._members else ():
            target = posixpath.join("/", folder, unquote(link.get("Target", "")).replace("\\", "/"))
            target = posixpath.normpath(target).lstrip("/").lower()
            if target in self._members and link.get("TargetMode") != "External":
                links[link.get("Id")] = (link.get("Type", "").rpartition("/")[2], target)
        return links

    def linked(self, part: str, *kinds: str) -> list[str]:
        links = self.links(part).values()
        return list(dict.fromkeys(target for kind in kinds for own, target in links if own == kind))

    def main(self) -> str:
        if not (found := self.linked("", "officeDocument")):
            raise ValueError("it has no main part")
        return found[0]

    def open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._members[part])

    def root(self, part: str) -> Any:
        from lxml import etree

        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        with self.open(part) as content:
            return etree.fromstring(content.read(), parser)
