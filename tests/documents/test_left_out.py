"""Whatever a file holds is read, or named as left out."""

import io
import zipfile
from email.message import EmailMessage

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment

from blastwall.documents.files import read_document
from blastwall.documents.sheets import read_table
from blastwall.documents.store.chunking import cut
from tests.documents.samples import pdf, saved, workbook

WORDS = "A first page with more words than the stamp of a scanner."


def changed(data, part, change):
    """`change` gives the part's new bytes, or None to take it out."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            if (content := change(old.read(name)) if name == part else old.read(name)) is not None:
                new.writestr(name, content)
    return buffer.getvalue()


def test_a_pdf_has_its_form_values_and_names_the_rest():
    annotations = [
        "/Subtype/Widget/FT/Tx/T(f1)/TU(Company)/V(Kestrel Freight)",
        "/Subtype/Widget/FT/Tx/T(Fax)",
        "/Subtype/Widget/FT/Btn/T(Insured)/V/Yes/AS/Yes/AP<</N<</Yes 4 0 R>>>>",
        "/Subtype/Widget/FT/Btn/T(Bonded)/V/Off/AS/Off/AP<</N<</Yes 4 0 R>>>>",
        "/Subtype/Widget/FT/Ch/Ff 131072/T(Terms)/V(n45)/Opt[[(n30)(30 days)][(n45)(45 days)]]",
        "/Subtype/Widget/FT/Tx/Ff 8192/T(PIN)/V(1234)",
        "/Subtype/FreeText/Contents(Paid in May)",
        "/Subtype/Text/Contents(Is this right?)",
    ]
    reading = read_document("a.pdf", pdf(WORDS, annotations=annotations))
    assert reading.text.split("\n\n")[1:] == [
        *("Company: Kestrel Freight", "Insured: ticked", "Bonded: not ticked", "Terms: 45 days"),
        "Paid in May",
    ]
    assert reading.notes == (
        "comments were left out on these pages: 1",
        "signature, password and hidden fields were left out on these pages: 1",
    )


def test_word_is_read_despite_harmless_defects():
    document = docx.Document()
    document.add_paragraph("Goods may be returned.")
    dangling = b'<Relationship Id="r90" Type="http://example.com/image" Target="NULL"/></Relationships>'
    for part, change in (
        ("word/_rels/document.xml.rels", lambda old: old.replace(b"</Relationships>", dangling)),
        ("word/styles.xml", lambda old: None),
        ("word/numbering.xml", lambda old: old[:50]),
        ("docProps/core.xml", lambda old: b""),
    ):
        reading = read_document("a.docx", changed(saved(document), part, change))
        assert reading.text == "Goods may be returned."
        assert bool(reading.notes) == (part == "word/numbering.xml")


def test_word_names_comments_changes_and_equations_and_reads_merged_cells():
    document = docx.Document()
    paragraph = document.add_paragraph("Pay ")
    document.add_comment(paragraph.runs, "Too soon")
    paragraph._p.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>now</w:delText></w:r></w:del>"))
    paragraph._p.append(parse_xml(f"<m:oMath {nsdecls('m')}/>"))
    document.add_paragraph("Fees")
    table = document.add_table(3, 2)
    for (row, column), text in {
        (0, 0): "Plan",
        (0, 1): "Fee",
        (1, 0): "Pro",
        (1, 1): "9",
        (2, 1): "7",
    }.items():
        table.cell(row, column).text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    document.add_paragraph("The end")
    reading = read_document("a.docx", saved(document))
    assert sorted(reading.notes) == [
        *("1 comment was left out", "1 equation was left out"),
        "it has tracked changes, and was read with all of them accepted",
    ]
    chunks = cut(reading.text, tables=reading.table_spans)
    assert [chunk.text for chunk in chunks] == ["Pay", "Fees\n\nPlan | Fee\nPro | 9\nPro | 7", "The end"]


def test_a_workbook_names_what_is_not_in_its_cells():
    book = workbook(Fees=[["plan", "fee"], ["Pro", 9], ["Max", "=B2*2"]], Secret=[["x"]])
    sheet, chart = book["Fees"], BarChart()
    chart.add_data(Reference(sheet, 2, 1, 2, 3))
    sheet.add_chart(chart)
    sheet["B2"].comment = Comment("Too low", "ana")
    sheet.row_dimensions[2].hidden, book["Secret"].sheet_state = True, "hidden"
    notes = {
        *("the hidden sheet 'Secret' was left out", "1 comment was left out", "1 chart was left out"),
        "the sheet 'Fees' has hidden rows or columns, which were read",
        "the sheet 'Fees' has formulas with no saved result; open the file and save it again",
    }
    data = saved(book)
    assert set(read_document("a.xlsx", data).notes) == set(read_table("a.xlsx", data).notes) == notes


def test_pages_and_mails_name_their_pictures_and_their_attachments_notes():
    page = (
        b"<p>Hi<img src=a.png><img src=b.png><input value=7><iframe></iframe><p hidden>no<script>x</script>"
    )
    assert read_document("a.html", page).notes == (
        *("2 pictures were left out", "1 form field was left out"),
        *("1 embedded file was left out", "1 hidden text was left out"),
    )
    assert read_document("a.md", b"Hi ![chart](a.png)").notes == ("1 picture was left out",)
    message = EmailMessage()
    message.set_content("Hi")
    message.add_attachment(pdf(WORDS, None), "application", "pdf", filename="bill.pdf")
    message.add_attachment(b"a,b\nx,1\n", "text", "csv", filename="rows.csv")
    message.add_attachment(b"?", "image", "png", cid="<logo>")
    reading = read_document("a.eml", bytes(message))
    assert reading.notes == (
        "in the attachment bill.pdf, these pages are pictures with no text, and need OCR: 2",
        "1 embedded image was left out",
    )
    [table] = reading.tables
    assert (table.place, reading.text[table.span.start : table.span.end]) == ("rows.csv", "a | b\nx | 1")
