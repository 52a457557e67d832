"""Create, update, close and note. Each carries its signature in the same request, which `find` looks for."""

from contextlib import AbstractContextManager
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from blastwall.connectors.redmine.api import Redmine, RedmineApi
from blastwall.connectors.redmine.fields import IssueId, Text, join_signature, split_signature, undo_signature
from blastwall.connectors.redmine.reads import filters
from blastwall.connectors.redmine.settings import CloseSettings, CreateSettings, WriteSettings
from blastwall.connectors.rest import (
    NOBODY,
    STRANGER,
    PartialWrite,
    differing,
    marker,
    path,
    signature,
    with_undo_obstacle,
)
from blastwall.domain.values import JsonObject
from blastwall.tools import Conflict, Context, Preview, Refused

_OF_NEW_ISSUE = ("project", "owner", "author", "no_undo")
_OF_ISSUE = (*_OF_NEW_ISSUE, "tracker", "status", "priority")


class IssueWrite(PartialWrite):
    attribute_names: ClassVar[tuple[str, ...]]
    api: ClassVar[RedmineApi]
    settings: ClassVar[WriteSettings]

    def _acting(self, ctx: Context) -> AbstractContextManager[Redmine]:
        return self.api.acting(ctx, self.settings.timeout)

    def _given(self) -> JsonObject:
        return self.model_dump(mode="json", by_alias=True)


class Create(IssueWrite):
    attribute_names: ClassVar[tuple[str, ...]] = _OF_NEW_ISSUE
    shares_target: ClassVar[bool] = True
    settings: ClassVar[CreateSettings]

    def preview(self, ctx: Context) -> Preview:
        with self._acting(ctx) as redmine:
            after, _ = self._plan(redmine, self._given())
            project = redmine.project(after["project"])["id"]
            if self.settings.undo_status is None:
                obstacle = redmine.lacking(project, "Delete issues", "delete_issues")
            else:
                obstacle = redmine.lacking(project, "Edit issues", "edit_issues", "edit_own_issues")
        assignee = after.get("assignee") or NOBODY
        owner = assignee if assignee in (NOBODY, *self.api.people.users) else STRANGER
        attributes = {"project": after["project"], "owner": owner, "author": ctx.user}
        return with_undo_obstacle(Preview(target="issue/new", attributes=attributes, after=after), obstacle)

    def apply(self, ctx: Context) -> JsonObject:
        with self._acting(ctx) as redmine:
            after, request = self._plan(redmine, ctx.after or {})
            request["description"] = join_signature(after.get("description", ""), signature(ctx))
            where = path("/projects/{}/issues.json", after["project"])
            issue = redmine.session.request("POST", where, json={"issue": request}).json()["issue"]
            return self._receipt(ctx, redmine, issue)

    def find(self, ctx: Context) -> JsonObject | None:
        with self._acting(ctx) as redmine:
            query = filters(status_id=("*", ""), author_id=("=", "me"), description=("~", marker(ctx)))
            # Redmine ignores a filter that it does not know. The oldest, since a copy has the marker too.
            for issue in redmine.listing("/issues.json", "issues", query | {"sort": "id"}):
                if marker(ctx) in (issue.get("description") or ""):
                    return self._receipt(ctx, redmine, issue)
        return None

    def current(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        with self._acting(ctx) as redmine:
            issue = self._standing(redmine, receipt)
            return issue and redmine.fields_of(issue) | {"additions": _additions(issue)}

    def undo(self, ctx: Context, receipt: JsonObject) -> None:
        with self._acting(ctx) as redmine:
            if (issue := self._standing(redmine, receipt)) is None:
                return
            if not ctx.force and (added := _additions(issue)):
                raise Conflict(f"Issue {issue['id']} has gained {' and '.join(added)}.")
            if self.settings.undo_status is None:
                is_touched = issue["updated_on"] != issue["created_on"]
                if (
                    not ctx.force
                    and is_touched
                    and not redmine.may(issue["project"]["id"], "view_private_notes")
                ):
                    raise Conflict(
                        f"Issue {issue['id']} may have gained private notes that {ctx.user} cannot see."
                    )
                redmine.session.request("DELETE", path("/issues/{}.json", issue["id"]))
            else:
                _restore(ctx, redmine, issue, {"status": self.settings.undo_status}, receipt)

    def _plan(self, redmine: Redmine, fields: JsonObject) -> tuple[JsonObject, JsonObject]:
        project = redmine.project(fields["project"])
        rest = {name: value for name, value in fields.items() if name != "project"}
        spelled, request = redmine.resolve(rest, {"project": project})
        return {"project": project["identifier"], **spelled}, request

    def _receipt(self, ctx: Context, redmine: Redmine, issue: JsonObject) -> JsonObject:
        dropped = [name for name in differing(redmine.fields_of(issue), ctx.after) if name != "project"]
        unsigned = marker(ctx) not in (issue.get("description") or "")
        return _receipt(ctx, redmine, issue, dropped + ["signature"] * unsigned)

    def _standing(self, redmine: Redmine, receipt: JsonObject) -> JsonObject | None:
        """The issue, unless it is gone or an undo has withdrawn it."""
        if "id" not in receipt:  # A person resolved the write as applied.
            raise Refused("The receipt does not say which issue was made.")
        issue = redmine.issue_or_none(receipt["id"])
        if issue and (status := self.settings.undo_status):
            has_status = issue["status"]["name"].casefold() == status.casefold()
            return None if has_status and _journal_with(issue, receipt.get("marker", "bw")) else issue
        return issue


class Update(IssueWrite):
    attribute_names: ClassVar[tuple[str, ...]] = (*_OF_ISSUE, "closes")

    @model_validator(mode="after")
    def _check_changes(self) -> Self:
        if not self._changes():
            raise ValueError("give at least one field to change")
        return self

    def preview(self, ctx: Context) -> Preview:
        with self._acting(ctx) as redmine:
            issue = redmine.issue(self._given()["id"])
            fields, (after, request) = redmine.fields_of(issue), redmine.resolve(self._changes(), issue)
            if absent := [name for name in after if name not in fields]:
                raise Refused(f"Issue {issue['id']} has no field {absent[0]} that {ctx.user} may see.")
            closed = [status["name"] for status in issue["allowed_statuses"] if status["is_closed"]]
            preview = Preview(
                target=_target(issue),
                attributes=_attributes(redmine, issue) | {"closes": after.get("status") in closed},
                before={name: fields[name] for name in after},
                after=after,
            )
            return with_undo_obstacle(preview, _undo_obstacle(redmine, issue, preview, request))

    def apply(self, ctx: Context) -> JsonObject:
        with self._acting(ctx) as redmine:
            issue = redmine.issue(self._given()["id"])
            if changed := differing(redmine.fields_of(issue), ctx.before):
                raise Conflict(f"Someone has changed {', '.join(changed)} of issue {issue['id']}.")
            _, request = redmine.resolve(ctx.after or {}, issue)
            redmine.put_issue(issue["id"], request | {"notes": signature(ctx)})
            issue = redmine.issue(issue["id"])
            fields, journal = redmine.fields_of(issue), _journal_with(issue, marker(ctx))
            dropped = differing(fields, ctx.after)
            if dropped and not differing(fields, ctx.before) and not (journal and journal["details"]):
                if journal:
                    redmine.remove_note(journal["id"], if_allowed=True)
                redmine.session.has_written = False
                raise Refused(f"Redmine does not let {ctx.user} change {', '.join(dropped)} of this issue.")
            return _receipt(ctx, redmine, issue, dropped + ["signature"] * (journal is None))

    def find(self, ctx: Context) -> JsonObject | None:
        with self._acting(ctx) as redmine:
            issue = redmine.issue(self._given()["id"])
            if (journal := _journal_with(issue, marker(ctx))) is None:
                return None
            # After a later change, what differs now says nothing of this write.
            is_last = journal["id"] == max(one["id"] for one in issue["journals"])
            dropped = differing(redmine.fields_of(issue), ctx.after) if is_last else []
            return _receipt(ctx, redmine, issue, dropped)

    def current(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        with self._acting(ctx) as redmine:
            issue = redmine.issue_or_none(self._given()["id"])
            fields = issue and redmine.fields_of(issue)
            return fields and {name: fields.get(name) for name in self._changes()}

    def undo(self, ctx: Context, receipt: JsonObject) -> None:
        with self._acting(ctx) as redmine:
            if (issue := redmine.issue_or_none(self._given()["id"])) is None:
                raise Conflict(f"Someone has deleted issue {self._given()['id']}.")
            fields, before = redmine.fields_of(issue), ctx.before or {}
            old = {name: before[name] for name in differing(fields, before)}
            theirs = [name for name in differing(fields, ctx.after) if name in old]
            # What Redmine stored otherwise than asked is still ours; Blastwall has compared it just now.
            if not ctx.force and (
                theirs := [name for name in theirs if name not in receipt.get("dropped", [])]
            ):
                raise Conflict(f"Someone has changed {', '.join(theirs)} of issue {issue['id']}.")
            if old:
                ctx.check_as_seen({name: fields.get(name) for name in old})
                _restore(ctx, redmine, issue, old, receipt)

    def _changes(self) -> JsonObject:
        return {name: value for name, value in self._given().items() if name != "id"}


class Close(Update):
    settings: ClassVar[CloseSettings]

    id: IssueId

    def _changes(self) -> JsonObject:
        return {"status": self.settings.status}


class Note(IssueWrite):
    attribute_names: ClassVar[tuple[str, ...]] = (*_OF_ISSUE, "private")

    id: IssueId
    text: Annotated[Text, Field(pattern=r"\S")]
    private: bool = False

    def preview(self, ctx: Context) -> Preview:
        with self._acting(ctx) as redmine:
            issue = self._checked_issue(ctx, redmine)
            attributes = _attributes(redmine, issue) | {"private": self.private}
            permissions = "edit_own_issue_notes", "edit_issue_notes"
            obstacle = redmine.lacking(issue["project"]["id"], "Edit own notes", *permissions)
        after = {"text": self.text, "private": self.private}
        return with_undo_obstacle(
            Preview(target=_target(issue), attributes=attributes, after=after), obstacle
        )

    def apply(self, ctx: Context) -> JsonObject:
        with self._acting(ctx) as redmine:
            self._checked_issue(ctx, redmine)
            notes = join_signature(self.text, signature(ctx))
            redmine.put_issue(self.id, {"notes": notes, "private_notes": self.private})
            receipt = self._look(ctx, redmine)
            if receipt is None:  # A person always sees their own notes.
                redmine.session.has_written = False
                raise Refused(f"Redmine does not let {ctx.user} add a note to issue {self.id}.")
            return receipt

    def find(self, ctx: Context) -> JsonObject | None:
        with self._acting(ctx) as redmine:
            return self._look(ctx, redmine)

    def current(self, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        with self._acting(ctx) as redmine:
            journal = self._journal(redmine, receipt)
        return journal and {"text": split_signature(journal["notes"])[0], "private": journal["private_notes"]}

    def undo(self, ctx: Context, receipt: JsonObject) -> None:
        with self._acting(ctx) as redmine:
            journal = self._journal(redmine, receipt)
            if journal and not ctx.force and split_signature(journal["notes"])[0] != self.text:
                raise Conflict(f"Someone has edited the note on issue {self.id}.")
            # A private note may be there although this person cannot see it, so Redmine is asked anyway.
            if journal or self.private:
                redmine.remove_note(receipt["note"])

    def _checked_issue(self, ctx: Context, redmine: Redmine) -> JsonObject:
        issue = redmine.issue(self.id)
        if self.private and not redmine.may(issue["project"]["id"], "set_notes_private"):
            raise Refused(f"{ctx.user} may not write private notes here, and Redmine would make it public.")
        return issue

    def _look(self, ctx: Context, redmine: Redmine) -> JsonObject | None:
        issue = redmine.issue(self.id)
        if (journal := _journal_with(issue, marker(ctx))) is None:
            return None
        dropped = ["private"] * (journal["private_notes"] != self.private)
        return _receipt(ctx, redmine, issue, dropped) | {"note": journal["id"]}

    def _journal(self, redmine: Redmine, receipt: JsonObject) -> JsonObject | None:
        if "note" not in receipt:
            raise Refused("The receipt does not say which note was made.")
        journals = (redmine.issue_or_none(self.id) or {}).get("journals", [])
        return next((one for one in journals if one["id"] == receipt["note"] and one["notes"]), None)


def _target(issue: JsonObject) -> str:
    return f"issue/{issue['id']}"


def _undo_obstacle(redmine: Redmine, issue: JsonObject, preview: Preview, request: JsonObject) -> str | None:
    before = preview.before or {}
    old = {name: before[name] for name in differing(before, preview.after)}
    if "status" in old and not redmine.leads_back(issue, request["status_id"]):
        return f"The workflow does not lead the requester back to {old['status']}."
    try:
        redmine.resolve(old, issue)
    except Refused as refusal:  # A priority that is no longer offered, or an assignee who has left.
        return refusal.message
    return None


def _attributes(redmine: Redmine, issue: JsonObject) -> JsonObject:
    return {
        "project": redmine.project(issue["project"]["id"])["identifier"],
        "owner": redmine.user_of(issue.get("assigned_to")),
        "author": redmine.user_of(issue.get("author")),
        **{name: issue[name]["name"] for name in ("tracker", "status", "priority")},
    }


def _receipt(ctx: Context, redmine: Redmine, issue: JsonObject, dropped: list[str]) -> JsonObject:
    receipt = {"id": issue["id"], "target": _target(issue), "url": redmine.url_of(issue["id"])}
    return receipt | {"marker": marker(ctx)} | ({"dropped": dropped} if dropped else {})


def _journal_with(issue: JsonObject, mark: str) -> JsonObject | None:
    """The oldest, since somebody may have quoted it."""
    marked = [journal for journal in issue["journals"] if mark in (journal["notes"] or "")]
    return min(marked, key=lambda journal: journal["id"], default=None)


def _additions(issue: JsonObject) -> list[str]:
    """What deleting the issue would destroy. Blastwall's own updates show in its fields instead."""
    texts = [split_signature(journal["notes"]) for journal in issue["journals"]]
    found = {
        "notes or edits": any(text or not signed for text, signed in texts),
        "subtasks": issue.get("children"),
        "logged time": issue.get("spent_hours"),
    }
    return [name for name, is_there in found.items() if is_there]


def _restore(ctx: Context, redmine: Redmine, issue: JsonObject, old: JsonObject, receipt: JsonObject) -> None:
    spelled, request = redmine.resolve(old, issue)
    notes = undo_signature(ctx, receipt["marker"]) if "marker" in receipt else signature(ctx)
    redmine.put_issue(issue["id"], request | {"notes": notes})
    if dropped := differing(redmine.fields_of(redmine.issue(issue["id"])), spelled):
        redmine.session.has_written = False  # Trying again would only add notes.
        raise Refused(f"Redmine did not let {ctx.user} restore {', '.join(dropped)} of issue {issue['id']}.")
