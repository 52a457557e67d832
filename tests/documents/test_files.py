"""Each format's text, pages and sections, and the cause for each file that has none."""

import gzip
import io
import zipfile
from email.message import EmailMessage

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.office_files import outcomes
from blastwall.documents.files import Unreadable, limits, read_document
from blastwall.documents.store.chunking import CHUNK_CHARS, SHORT_CHARS, cut
from tests.documents.samples import CONTRACT, pdf, saved, xlsx
from tests.documents.support import DATA, needs_data


def word():
    document = docx.Document()
    document.add_heading("Terms", 1)
    document.add_paragraph("Payment. Pay in time.", "List Number")
    changed = document.add_paragraph("Notice. Give ", "List Number")
    changed._p.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>ten</w:delText></w:r></w:del>"))
    changed._p.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>thirty days.</w:t></w:r></w:ins>"))
    document.add_page_break()
    for cell, words in zip(document.add_table(1, 2).rows[0].cells, ("Fee", "90"), strict=True):
        cell.text = words
    return saved(document)


def mail():
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.com>", "Grüße"
    message.set_content("plain")
    message.add_alternative("<p>rich</p>", subtype="html")
    message.add_attachment(pdf("Invoice 7"), "application", "pdf", filename="bill.pdf")
    message.add_attachment(b"?", "application", "zip", filename="more.zip")
    return bytes(message)


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def outline(reading):
    return [(section.number, section.heading) for section in reading.sections]


def test_a_pdf_keeps_its_pages_and_names_the_scanned_ones():
    words = "A first page with more words than the stamp of a scanner."
    reading = read_document("a.PDF", pdf(words, None, "Third"))
    assert (reading.text, reading.text[reading.pages[2] :]) == (f"{words}\n\nThird", "Third")
    assert reading.notes[0].endswith("need OCR: 2")


def test_word_has_its_automatic_numbers_tables_and_accepted_changes():
    reading = read_document("a.docx", word())
    assert reading.text == "Terms\n\n1. Payment. Pay in time.\n\n2. Notice. Give thirty days.\n\nFee | 90"
    assert outline(reading) == [(None, "Terms"), ("1", "Payment"), ("2", "Notice")]
    assert reading.text[reading.pages[1] :] == "Fee | 90"


def test_html_is_what_a_browser_shows():
    page = """<meta charset="windows-1251"><title>Цены</title><script>no()</script><h2>4.1 Fees</h2>
        <p style="display: none">hidden</p><ol start="3"><li>a &amp; <b>b</b>c</ol>
        <table><tr><th>Plan<th>Seats<th>Fee<tr><td>Pro<td><td>9</table>"""
    reading = read_document("a.html", page.encode("cp1251"))
    assert reading.text == "4.1 Fees\n\n3. a & bc\n\nPlan | Seats | Fee\nPro | | 9"
    assert (reading.title, outline(reading)) == ("Цены", [("4.1", "Fees")])


def test_a_mail_has_headers_one_body_and_its_attachments():
    reading = read_document("a.eml", mail())
    assert (
        reading.text
        == "From: Zoë <zoe@example.com>\nSubject: Grüße\n\nrich\n\nAttachment: bill.pdf\n\nInvoice 7"
    )
    assert "more.zip was left out" in reading.notes[0]


def test_grids_become_lines():
    assert read_document("a.xlsx", xlsx(Fees=[["Pro", 0.1 + 0.2]], Empty=[])).text == "Fees\n\nPro | 0.3"
    assert read_document("a.csv.gz", gzip.compress(b"a;b\n1,5;2\n")).text == "a | b\n1,5 | 2"


def test_markdown_has_headings_but_not_in_code():
    reading = read_document("a.md", b"---\ntitle: Guide\n---\n# One\n```\n# no\n```\nTwo\n---\nend")
    assert (reading.title, outline(reading)) == ("Guide", [(None, "One"), (None, "Two")])


def test_clauses_nest_and_neither_contents_nor_references_count():
    contents = "Contents\n1. Services ........ 1\n2. Liability ........ 2\n\n"
    reading = read_document("a.txt", (contents + CONTRACT).encode())
    assert [number for number, _ in outline(reading)] == ["1", "1.1", "1.2", "2", "2.1", "2.2", "Exhibit A"]
    two, inner, annex = reading.sections[3], reading.sections[5], reading.sections[6]
    assert len(contents) < two.start < inner.start < inner.end == two.end == annex.start


@pytest.mark.parametrize(
    ("name", "data", "code"),
    [
        ("a.pdf", pdf(None), "scan"),
        ("a.png", b"\x89PNG", "scan"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "locked"),
        ("a.eml", b"Content-Type: multipart/encrypted\n\n", "locked"),
        ("a.pdf", b"%PDF-1.4 cut short", "broken"),
        ("a.docx", word()[:2000], "broken"),
        ("a.xlsx", zipped("other.txt", "x"), "broken"),
        ("a.eml", b"just words", "broken"),
        ("a.csv", b'a,b\n"open,1\n2,3\n', "broken"),
        ("a.txt", bytes(range(256)), "broken"),
        ("a.txt.gz", b"plain", "broken"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", "unsupported"),
        ("a.pptx", b"PK", "unsupported"),
        ("a.txt", b"", "empty"),
        ("a.html", b"<script>app()</script>", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_no_text_gives_its_cause(name, data, code):
    with pytest.raises(Unreadable) as caught:
        read_document(name, data)
    assert caught.value.code == code


def test_a_small_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 5_000)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 5_000)
    for name, data in (("a.txt.gz", gzip.compress(b"x" * 9_000)), ("a.docx", zipped("part", "x" * 9_000))):
        with pytest.raises(Unreadable, match="5,000 bytes once unpacked"):
            read_document(name, data)


WHOLE = {
    "a.pdf": pdf("One", None),
    "a.eml": mail(),
    "a.xlsx": xlsx(A=[["a", 1]]),
    "a.html": b"<meta charset=utf-8><h1>A</h1><ol><li>b<table><tr><td><pre>c</pre></table></ol>",
    "a.csv": b'sep=;\na;b\n"x";2\n',
    "a.md": f"---\ntitle: T\n---\n# A\n{CONTRACT}".encode(),
}


@settings(max_examples=300, deadline=None, database=None, derandomize=True)
@given(st.sampled_from(sorted(WHOLE)), st.floats(0, 1), st.integers(0, 40), st.binary(max_size=6))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name, place, lost, added):
    at = int(place * len(WHOLE[name]))
    try:
        reading = read_document(name, WHOLE[name][:at] + added + WHOLE[name][at + lost :])
    except Unreadable:
        return
    assert all(0 <= section.start < section.end <= len(reading.text) for section in reading.sections)


def test_a_heading_before_a_long_paragraph_is_no_chunk_of_its_own():
    text = "Delivery\n\n" + "The goods arrive by sea. " * 80
    first, second = cut(text)
    assert first.text.startswith("Delivery\n\nThe goods")
    assert f"{first.text} {second.text}" == text.strip()


def test_chunks_hold_every_word_and_stay_within_their_section():
    reading = read_document("a.txt", CONTRACT.replace("hosts the platform.", "hosts it. " * 20_000).encode())
    chunks = cut(reading.text, None, reading.pages, reading.sections)
    assert " ".join(chunk.text for chunk in chunks).split() == reading.text.split()
    assert all(
        reading.text.startswith(one.text, one.start) and len(one.text) <= CHUNK_CHARS + SHORT_CHARS
        for one in chunks
    )
    assert {chunk.section for chunk in chunks if "hosts" in chunk.text} == {"1.1"}


@needs_data
def test_every_office_file_yields_its_phrase_or_its_cause():
    results = list(outcomes(DATA))
    assert results
    assert [name for name, expected, got in results if expected != got] == []
