"""Text and Markdown."""

import re

from blastwall.documents.files import limits
from blastwall.documents.files.draft import Draft
from blastwall.documents.files.text import clean

_PICTURE = re.compile(r"!\[[^\]\n]{0,500}\][(\[]|<img\b")


def add_text(draft: Draft, data: bytes) -> None:
    pages = draft.decoder.decode(data).rstrip().split("\f", limits.PAGES)
    for page in pages:
        if len(pages) > 1:
            draft.new_page()
        draft.add(page)


def add_markdown(draft: Draft, data: bytes) -> None:
    """Keeps the markup, which models read well, except that of headings."""
    from markdown_it import MarkdownIt

    text = clean(draft.decoder.decode(data))
    limits.check(len(text), limits.TEXT_CHARS, "characters of text")
    lines = text.split("\n")
    done = _front_matter(draft, lines)
    tokens = MarkdownIt().disable("inline").parse("\n" * done + "\n".join(lines[done:]))
    for index, token in enumerate(tokens):
        if token.type in ("inline", "html_block"):
            draft.left_out["picture"] += len(_PICTURE.findall(token.content))
        if token.type == "heading_open" and token.map and token.level == 0:
            draft.add("\n".join(lines[done : token.map[0]]))
            draft.add_heading(tokens[index + 1].content.replace("**", ""), int(token.tag[1]))
            done = token.map[1]
    draft.add("\n".join(lines[done:]))


def _front_matter(draft: Draft, lines: list[str]) -> int:
    """How many lines it has. Its closing dashes would otherwise make it a heading."""
    if lines[0] != "---" or "---" not in lines[1:]:
        return 0
    end = lines.index("---", 1)
    titles = [line.removeprefix("title:") for line in lines[1:end] if line.startswith("title:")]
    draft.title = titles[0].strip(" \"'") if titles else None
    draft.add("\n".join(lines[1:end]))
    return end + 1
