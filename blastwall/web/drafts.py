"""A form as it was sent, and putting it back into the page that it came from."""

import re
from collections.abc import Mapping

import lxml.html
from lxml.html import HtmlElement
from lxml.html import builder as tags
from pydantic import BaseModel

from blastwall.documents.results import Ingested
from blastwall.domain.visible import reveal

_TEXT_CONTROL = re.compile(
    r'<(?:textarea|input(?![^>]*type="(?:hidden|password|file|checkbox|radio)"))[^>]* name="([^"]+)"'
)
_OF_THE_PAGE = {"csrf", "back", "page", "session", "typed"}


class Draft(BaseModel):
    path: str
    """Where the form was sent."""
    fields: dict[str, str]
    typed: list[str] = []
    """The fields that hold free text, which is shown even if its form is gone."""
    files: list[str] = []
    uploaded: list[Ingested] = []
    """What came of each of its files."""
    status: int = 200
    refusal: str = ""
    errors: dict[str, str] = {}
    """By field, if the refusal is about these."""


def text_fields(form: str) -> str:
    """The names of a rendered form's controls for free text."""
    return " ".join(_TEXT_CONTROL.findall(form))


def refill(page: str, draft: Draft, key: str | None) -> str:
    """Move the element `refusal` into the draft's form, which is filled in and unfolded."""
    root = lxml.html.document_fromstring(page, lxml.html.HTMLParser(huge_tree=True))
    notice, form = root.get_element_by_id("refusal", None), _form_of(root, draft)
    if notice is None or form is None:
        return page
    controls = {each.get("name", ""): each for each in _visible_controls(form)}
    for control in _visible_controls(form):
        _fill(control, draft.fields)
    for text in notice.xpath(".//*[@data-text-of]"):
        if text.get("data-text-of") in controls:
            text.drop_tree()
    for name in draft.errors.keys() & controls.keys():
        _mark(controls[name], draft.errors[name])
    if draft.errors and draft.errors.keys() <= controls.keys():
        notice.xpath(".//*[@role='alert']/span")[0].text = "Nothing was done. Correct what is marked below."
    if controls:
        form.insert(0, notice)
        _unfold(notice)
    if key and form.get("method") == "post":
        form.append(tags.INPUT(type="hidden", name="draft", value=key))
    return str(lxml.html.tostring(root, encoding="unicode", doctype="<!doctype html>"))


def _form_of(root: HtmlElement, draft: Draft) -> HtmlElement | None:
    """Of several forms that go to one address, the one whose hidden fields are those that were sent."""
    found: list[HtmlElement] = root.xpath("//form[@action = $to or .//@formaction = $to]", to=draft.path)
    if len(found) > 1:
        found = [
            form
            for form in found
            if all(
                draft.fields.get(each.get("name")) == each.get("value")
                for each in form.xpath(".//input[@type='hidden']")
                if each.get("name") not in _OF_THE_PAGE
            )
        ]
    return max(found, key=lambda form: len(draft.fields.keys() & _names(form)), default=None)


def _visible_controls(form: HtmlElement) -> list[HtmlElement]:
    return list(form.xpath(".//textarea | .//select | .//input[not(@type='hidden')]"))


def _names(form: HtmlElement) -> set[str | None]:
    return {control.get("name") for control in _visible_controls(form)}


def _fill(control: HtmlElement, fields: Mapping[str, str]) -> None:
    sent = fields.get(control.get("name", ""))
    if control.get("type") in ("checkbox", "radio"):
        _set_flag(control, "checked", sent == control.get("value", "on"))
    elif sent is None or control.get("type") in ("password", "file"):
        return
    elif control.tag == "select":
        for option in control.iter("option"):
            _set_flag(option, "selected", sent == option.get("value", option.text))
    elif control.tag == "textarea":
        control.text = "\n" + reveal(sent)  # A browser drops the first newline.
    else:
        control.set("value", reveal(sent))
    if sent and control.get("type") not in ("checkbox", "radio"):
        _unfold(control)


def _set_flag(element: HtmlElement, name: str, is_set: bool) -> None:
    element.attrib.pop(name, "")
    if is_set:
        element.set(name, "")


def _mark(control: HtmlElement, error: str) -> None:
    place = f"{control.get('name')}-error"
    control.set("aria-invalid", "true")
    control.set("aria-describedby", f"{place} {control.get('aria-describedby', '')}".strip())
    sentence = reveal(error[:1].upper() + error[1:].rstrip(".") + ".")
    control.addnext(tags.SPAN(sentence, tags.CLASS("mistake"), id=place))
    _unfold(control)


def _unfold(element: HtmlElement) -> None:
    for details in element.iterancestors("details"):
        details.set("open", "")
