"""Small files, made on the spot."""

import io

import openpyxl

CONTRACT = """\
MASTER AGREEMENT

1. Services

1.1 Scope. The supplier hosts the platform.

1.2 Support. The supplier answers within one day.

2. Liability

2.1 Cap. Subject to Section 2.2, damages are limited to the fees.

2.2 Exceptions. Nothing limits claims for fraud.

EXHIBIT A

Prices are in euros.
"""


def saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def xlsx(*merged, **sheets):
    """`merged` are ranges of the first sheet."""
    book = workbook(**sheets)
    for cells in merged:
        book.worksheets[0].merge_cells(cells)
    return saved(book)


def pdf(*pages, annotations=()):
    """A page of None is a picture. The annotations are on the first page, and its fields are a form."""
    picture = "q 99 0 0 99 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    links = {f"{3 + 2 * len(pages) + at} 0 R": one for at, one in enumerate(annotations)}
    fields = " ".join(link for link, one in links.items() if "/FT" in one)
    form = f"/AcroForm<</Fields[{fields}]>>" if fields else ""
    objects = [f"<</Type/Catalog/Pages 2 0 R{form}>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for text in pages:
        stream = picture if text is None else f"BT /F 9 Tf 20 700 Td ({text}) Tj ET"
        own = f"/Annots[{' '.join(links)}]" if links and len(objects) == 2 else ""
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{font}{own}/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    objects += [f"<</Type/Annot/Rect[0 0 99 20]{one}>>" for one in annotations]
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()
