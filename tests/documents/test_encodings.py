"""Bytes become the right text, with the name of their encoding, or are refused."""

from email.message import EmailMessage

import pytest

from blastwall.documents.files import Unreadable, read_document
from blastwall.documents.sheets import read_table
from blastwall_client.errors import InvalidInput

TABLES = {
    "cp1251": [("Смирнов Фёдор", "Тверь"), ("Орлова Мария", "Омск"), ("Волков Игорь", "Пермь")],
    "cp932": [("山田太郎", "東京"), ("鈴木花子", "大阪"), ("佐藤一郎", "名古屋")],
    "gb18030": [("张伟", "北京"), ("王芳", "上海"), ("李娜", "广州")],
    "cp1250": [("Dvořák Jiří", "Plzeň"), ("Černá Věra", "Ústí nad Labem"), ("Šťastný Tomáš", "Třebíč")],
    "cp1252": [("Ann", "£1"), ("Bob", "£20"), ("Cy", "£300 a day")],
}


def mail(charset, body):
    label = f"; charset={charset}" if charset else ""
    return f"Subject: Hi\nContent-Type: text/plain{label}\n\n".encode() + body


@pytest.mark.parametrize("encoding", TABLES)
def test_a_short_table_is_read_in_its_own_encoding_which_is_named(encoding):
    rows = TABLES[encoding]
    data = "".join(f"{name};{place}\r\n" for name, place in [("name", "place"), *rows]).encode(encoding)
    reading, sheet = read_document("a.csv", data), read_table("a.csv", data)
    assert reading.text.split("\n")[1:] == [" | ".join(row) for row in rows]
    assert [row.values["name"] for row in sheet.rows] == [name for name, _ in rows]
    assert (reading.encoding, sheet.encoding) == (encoding, encoding)


@pytest.mark.parametrize("text", ["£200", "Muñoz", "It’s “due”: 5 €", "Straße", "naïve", "20°C", "¥500"])
def test_a_few_words_in_windows_1252_stay_right(text):
    assert read_document("a.txt", text.encode("cp1252")).text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.csv", "a.html"])
def test_unicode_is_read_with_no_remark(name, encoding):
    reading = read_document(name, "The “Café” costs 5\xa0€\r\n".encode(encoding))
    assert (reading.text, reading.encoding) == ("The “Café” costs 5 €", None)


@pytest.mark.parametrize(
    ("data", "text"), [(b"\x1b[31mred\x1b[0m", "red"), (b"a,b\x1a", "a,b"), (b"~{ab~} +AGE-", "~{ab~} +AGE-")]
)
def test_ascii_is_never_taken_for_something_else(data, text):
    reading = read_document("a.log", data)
    assert (reading.text, reading.encoding) == (text, None)


@pytest.mark.parametrize("stray", [b"\x92", b"\xe9", b"\xff"])
@pytest.mark.parametrize("text", ["Müller", "It’s due", "Договор вступает в силу", "東京都の契約書"])
@pytest.mark.parametrize("name", ["a.txt", "a.html", "a.csv"])
def test_a_stray_byte_in_utf8_is_refused_with_its_line(name, text, stray):
    with pytest.raises(Unreadable, match=f"0x{stray.hex().upper()} on line 2 is not utf-8"):
        read_document(name, f"{text}\nand ".encode() + stray + b" more")


def test_the_whole_file_decides_and_not_its_start():
    text = "plain words " * 30_000 + "Müller"
    assert read_document("a.txt", text.encode()).text == text


def test_the_given_encoding_stands_above_a_guess_and_a_label():
    for name, data in (("a.txt", b"\xa3200"), ("a.eml", mail("utf-8", b"\xa3200"))):
        reading = read_document(name, data, "Windows-1250")
        assert (reading.text[-4:], reading.encoding) == ("Ł200", "cp1250")
    assert read_table("a.jsonl", b'{"a": "\xa3x"}', encoding="cp1250").rows[0].values == {"a": "Łx"}


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "punycode", "undefined", "a\0"])
def test_what_is_no_encoding_of_text_is_refused(encoding):
    with pytest.raises(InvalidInput, match="is not known"):
        read_document("a.txt", b"words", encoding)


@pytest.mark.parametrize(
    ("label", "text", "encoding"),
    [
        ("iso-8859-1", "It’s 5 €", "cp1252"),
        ("iso-8859-2", "Łąka", "iso8859-2"),
        ("iso-2022-jp", "東京", "iso2022_jp"),
        ("gb2312", "朱镕基", "gbk"),
        ("us-ascii", "Müller", "utf-8"),
        (None, "Müller", "utf-8"),
    ],
)
def test_a_mail_or_a_page_is_read_as_its_label_means(label, text, encoding):
    body = text.encode(encoding)
    assert read_document("a.eml", mail(label, body)).text == f"Subject: Hi\n\n{text}"
    assert read_document("a.html", f"<meta charset={label}><p>".encode() + body).text == text


def test_an_attachment_has_its_own_charset():
    message = EmailMessage()
    message.set_content("Grüße")
    message.add_attachment("Ł200", charset="cp1250", filename="a.txt")
    reading = read_document("a.eml", bytes(message))
    assert (reading.text, reading.encoding) == ("Grüße\n\nAttachment: a.txt\n\nŁ200", "cp1250")


def test_a_mail_that_does_not_fit_its_label_is_refused_and_a_lost_character_is_reported():
    with pytest.raises(Unreadable, match="0xFC on line 1 is not utf-8"):
        read_document("a.eml", mail("utf-8", b"M\xfcller"))
    assert "could not be read" in read_document("a.eml", b"Subject: M\xfcller\n\nHi").notes[0]
