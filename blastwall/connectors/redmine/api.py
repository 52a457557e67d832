"""Redmine's REST API, as one person sees it during one call."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any

import httpx2

from blastwall.connectors.redmine.fields import join_signature, split_signature
from blastwall.connectors.redmine.settings import RedmineSettings
from blastwall.connectors.rest import NOBODY, STRANGER, Answer, Api, People, Session, path
from blastwall.domain.values import JsonObject
from blastwall.tools import Context, Credential, Refused
from blastwall_client.errors import BlastwallError

_PAGE_ITEMS = 100  # Redmine's most.
_REMEMBER_USER_SECONDS = 300
_HIDDEN = (httpx2.codes.FORBIDDEN, httpx2.codes.NOT_FOUND)
_OUTSIDER = re.compile(r".* \(#(\d+)\)")
_BARE_STATUS = {
    401: "the key is wrong, or the REST API is off",
    403: "Redmine does not allow this person that, or the REST API is off",
    404: "there is no such issue, note or project",
    412: "Redmine has no active user with that login",
}


class RedmineApi(Api):
    def __init__(self, settings: RedmineSettings, people: People) -> None:
        super().__init__(settings.url, settings.credential)
        self.settings, self.people = settings, people
        self.known_users: dict[int, tuple[float, str]] = {}
        """By Redmine's id: until when, and who in Blastwall. Issues give no logins, so each is a request."""

    def headers(self, credential: Credential) -> Mapping[str, str]:
        key = {"X-Redmine-API-Key": credential.secret}
        if credential.kind != "impersonate":
            return key
        assert credential.subject
        return key | {"X-Redmine-Switch-User": credential.subject}

    def complaint(self, answer: Answer) -> str:
        try:
            return "; ".join(answer.json()["errors"]) or "somebody saved the issue at the same moment"
        except (Refused, KeyError, TypeError):
            return _BARE_STATUS.get(answer.status, "")

    def failure(self, answer: Answer, message: str, *, writes: bool) -> BlastwallError:
        if answer.status == httpx2.codes.PRECONDITION_FAILED:
            return Refused(message)
        return super().failure(answer, message, writes=writes)

    @contextmanager
    def acting(self, ctx: Context, timeout: float) -> Iterator["Redmine"]:
        with self.session(ctx, timeout) as session:
            # With a key that is no administrator's, Redmine silently acts as the key's owner. With a wrong
            # one it acts as the anonymous user, for whom this request fails.
            me = session.get("/users/current.json")["user"]
            credential = session.credential
            assert credential is not None
            if credential.kind == "impersonate" and me["login"].lower() != str(credential.subject).lower():
                raise Refused(
                    f"Redmine would not act as {credential.subject}: "
                    f"the key of credentials.{self.credential} must be an administrator's."
                )
            yield Redmine(self, session, me)


class Redmine:
    def __init__(self, api: RedmineApi, session: Session, me: JsonObject) -> None:
        self._api, self.session, self.me = api, session, me
        self._users: dict[int, str] = {}

    def url_of(self, issue_id: int) -> str:
        return f"{self._api.url}/issues/{issue_id}"

    def issue_or_none(self, issue_id: int) -> JsonObject | None:
        """None only if it is gone. One that this person may not see is a refusal."""
        include = {"include": "journals,allowed_statuses,children"}
        found = self.session.get_or_none(path("/issues/{}.json", issue_id), include)
        return None if found is None else dict(found["issue"])

    def issue(self, issue_id: int) -> JsonObject:
        if (issue := self.issue_or_none(issue_id)) is None:
            raise Refused(f"There is no issue {issue_id}.")
        return issue

    def project(self, key: str | int) -> JsonObject:
        found = self.session.get_if_allowed(path("/projects/{}.json", key), {"include": "trackers"})
        if found is None:
            raise Refused(f"There is no project {key} that {self.me['login']} may see in Redmine.")
        return dict(found["project"])

    def listing(self, where: str, key: str, params: JsonObject, offset: int = 0) -> Iterator[JsonObject]:
        """Page by page, as far as the caller reads."""
        for start in count(offset, _PAGE_ITEMS):
            page = self.session.get(where, params | {"offset": start, "limit": _PAGE_ITEMS})
            yield from page[key]
            if not page[key] or start + _PAGE_ITEMS >= page["total_count"]:
                return

    def put_issue(self, issue_id: int, changes: JsonObject) -> None:
        self.session.request("PUT", path("/issues/{}.json", issue_id), json={"issue": changes})

    def remove_note(self, journal_id: int, *, if_allowed: bool = False) -> bool:
        answer = self.session.request(
            "PUT",
            path("/journals/{}.json", journal_id),
            json={"journal": {"notes": ""}},
            accept=_HIDDEN if if_allowed else (),
        )
        return answer.is_success

    def may(self, project_id: int, *any_of: str) -> bool:
        """By the roles of the person's membership, so never for an outsider to a public project."""
        me = self.session.get("/users/current.json", {"include": "memberships"})["user"]
        memberships = [one for one in me["memberships"] if one["project"]["id"] == project_id]
        return bool(me["admin"]) or any(
            set(any_of) & set(self.session.get(path("/roles/{}.json", role["id"]))["role"]["permissions"])
            for membership in memberships
            for role in membership["roles"]
        )

    def lacking(self, project_id: int, name: str, *any_of: str) -> str | None:
        """Why the person could not undo, if they have none of the permissions."""
        if self.may(project_id, *any_of):
            return None
        return f"Its undo takes Redmine's permission {name}, which the requester lacks."

    def leads_back(self, issue: JsonObject, status_id: int) -> bool:
        """The API shows no workflow, so an issue that has that status is asked. True if there is none."""
        query = {
            "project_id": issue["project"]["id"],
            "tracker_id": issue["tracker"]["id"],
            "status_id": status_id,
        }
        alike = self.session.get("/issues.json", query | {"subproject_id": "!*", "limit": 1})["issues"]
        ways = self.issue(alike[0]["id"])["allowed_statuses"] if alike else [issue["status"]]
        return issue["status"]["id"] in (status["id"] for status in ways)

    def user_of(self, party: JsonObject | None) -> str:
        """The Blastwall user behind an author or an assignee."""
        if party is None:
            return NOBODY
        until, name = self._api.known_users.get(party["id"], (0, STRANGER))
        if time.monotonic() < until:
            return name
        if party["id"] not in self._users:
            self._users[party["id"]] = self._look_up(party["id"])
        return self._users[party["id"]]

    def label_of(self, party: JsonObject | None) -> str | None:
        """For a group or an outsider it has Redmine's id, so that an undo can assign them again."""
        name = self.user_of(party)
        return f"{party['name']} (#{party['id']})" if party and name == STRANGER else name or None

    def fields_of(self, issue: JsonObject) -> JsonObject:
        """Spelled as the arguments are."""
        custom = {one["id"]: one.get("value") or "" for one in issue.get("custom_fields", [])}
        return {
            "subject": issue["subject"],
            "description": split_signature(issue.get("description"))[0],
            **{name: issue[name]["name"] for name in ("tracker", "status", "priority")},
            "assignee": self.label_of(issue.get("assigned_to")),
            **{name: issue.get(name) for name in ("start_date", "due_date", "done_ratio")},
            **{
                name: custom[number]
                for name, number in self._api.settings.custom_fields.items()
                if number in custom
            },
        }

    def resolve(self, fields: JsonObject, home: JsonObject) -> tuple[JsonObject, JsonObject]:
        """The fields in Redmine's spelling, and the request that sets them.

        `home` is the issue, or for a new one just its `project`. Redmine would drop a value that the person
        may not choose and answer with success, so such a value is refused here.
        """
        spelled, request = dict(fields), dict[str, Any]()
        for name, value in fields.items():
            if name in ("tracker", "status", "priority"):
                chosen = self._choose(name, value, self._choices(name, home))
                spelled[name], request[f"{name}_id"] = chosen["name"], chosen["id"]
            elif name == "assignee":
                party = None if value is None else self._member(value, home)
                spelled[name], request["assigned_to_id"] = self.label_of(party), party["id"] if party else ""
            elif name == "description":
                request[name] = join_signature(value, split_signature(home.get("description"))[1])
            elif number := self._api.settings.custom_fields.get(name):
                request.setdefault("custom_fields", []).append({"id": number, "value": value})
            else:
                request[name] = "" if value is None else value
        return spelled, request

    def _choices(self, name: str, home: JsonObject) -> list[JsonObject]:
        if name == "tracker":
            return list(home["project"]["trackers"])
        if name == "status":
            return [home["status"], *home.get("allowed_statuses", [])]
        listed = self.session.get("/enumerations/issue_priorities.json")["issue_priorities"]
        return [one for one in listed if one.get("active", True)]

    def _choose(self, what: str, name: str, choices: list[JsonObject]) -> JsonObject:
        exact = [one for one in choices if one["name"] == name]
        for one in exact or [one for one in choices if one["name"].casefold() == name.casefold()]:
            return one
        known = ", ".join(dict.fromkeys(one["name"] for one in choices))
        raise Refused(f"{self.me['login']} cannot choose the {what} {name!r} here, only: {known}.")

    def _member(self, name: str, home: JsonObject) -> JsonObject:
        outsider = None if name in self._api.people.users else _OUTSIDER.fullmatch(name)
        for member in self.listing(
            path("/projects/{}/memberships.json", home["project"]["id"]), "memberships", {}
        ):
            party = member.get("user") or member["group"]
            if outsider and party["id"] == int(outsider[1]):
                return dict(party)
            if not outsider and (user := self.user_of(party)) != STRANGER and user.lower() == name.lower():
                return dict(party)
        raise Refused(f"{name} is not a member of {home['project']['name']}, or has no id in the directory.")

    def _look_up(self, user_id: int) -> str:
        user = self.me
        if user_id != self.me["id"]:
            user = (self.session.get_if_allowed(path("/users/{}.json", user_id)) or {}).get("user", {})
        name = self._api.people.user(self._api.settings.credential, user.get("login"), user.get("mail"))
        if name in (NOBODY, STRANGER):  # Not remembered, since another person may see more of this user.
            return STRANGER
        self._api.known_users[user_id] = time.monotonic() + _REMEMBER_USER_SECONDS, name
        return name
