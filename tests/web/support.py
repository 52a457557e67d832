"""A person at a browser that runs no script."""

import itertools

import httpx
import lxml.html

from tests.world import World

_NUMBERS = itertools.count(100)


class Site(World):
    def __init__(self, rig, receiver, model, cleanup):
        super().__init__(rig, receiver, model)
        self._cleanup = cleanup

    def stranger(self, **headers):
        # Plain HTTP only, so no certificates are loaded.
        client = httpx.Client(
            base_url=self.rig.url, headers=headers, timeout=90, verify=False, trust_env=False
        )
        return Visitor(self._cleanup.enter_context(client))

    def visitor(self, user):
        visitor = self.stranger()
        assert visitor.http.get(self.rig.sign_in_link(user)).status_code == 303
        return visitor

    def customer(self, owner="ana"):
        """A record of the test's own."""
        number = str(next(_NUMBERS))
        row = {"id": number, "name": f"Firm {number}", "owner": owner, "status": "lead", "size": 1}
        self.receiver.customers[number] = row
        return number

    def tidy(self):
        """Leave the next test an empty inbox and receiver's log, and no tool under supervision."""
        for run_id, user in self.sql("SELECT id, requester FROM runs WHERE status = 'waiting'"):
            self.ended(self.rig.client(user).cancel(run_id))
        self.sql("UPDATE standings SET supervised = false")
        self.receiver.effects.clear()
        self.receiver.mails.clear()


class Visitor:
    def __init__(self, http):
        self.http = http

    def open(self, path, **query):
        return Screen(self, self.http.get(path, params=query or None, follow_redirects=True))

    def post(self, path, **fields):
        """With a good token against forgery, as for a form that the page does not offer."""
        (csrf,) = set(self.open("/files").tree.xpath("//input[@name='csrf']/@value"))
        sent = self.http.post(path, data={"csrf": csrf} | fields)
        return (
            self.http.get(sent.headers["location"]) if "draft=" in sent.headers.get("location", "") else sent
        )


class Screen:
    def __init__(self, visitor, response):
        self.visitor, self.response, self.status = visitor, response, response.status_code
        self.tree = lxml.html.fromstring(response.text)
        self.text = " ".join(self.tree.find(".//main").text_content().split())

    def buttons(self, label):
        return self.tree.xpath("//button[normalize-space() = $label]", label=label)

    def press(self, label, within="", /, **typed):
        """Send the form of the one such button, in the card or row that mentions `within`."""
        (button,) = (each for each in self.buttons(label) if within in _context_of(each))
        form = next(button.iterancestors("form"))
        fields = dict(form.form_values()) | (
            {button.get("name"): button.get("value")} if button.get("name") else {}
        )
        assert typed.keys() <= set(form.inputs.keys())
        sent = self.visitor.http.post(
            button.get("formaction") or form.action, data=fields | typed, follow_redirects=True
        )
        return Screen(self.visitor, sent)


def _context_of(button):
    return lxml.html.tostring(next(button.iterancestors("article", "li", "main", "header")), encoding=str)
