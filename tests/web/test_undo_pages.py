"""Choosing runs, leaving rows out, merging, and settling conflicts together."""

from datetime import UTC

import pytest

from tests.mergeable import CRM_POLICY, Crm, set_fields

crm = Crm()


@pytest.fixture(scope="module")
def shared(open_site):
    return open_site("", CRM_POLICY, [crm.kit])


@pytest.fixture
def site(shared):
    yield shared
    shared.tidy()


def damage(site, *numbers):
    return site.play([set_fields(number, stage="lost", region="east") for number in numbers], "Done.")


def ended(site, page):
    run_id = page.response.url.path.rpartition("/")[2]
    site.lee.wait(run_id, 60)
    return page.visitor.open(f"/runs/{run_id}")


def test_ticked_runs_are_merged_as_previewed_and_back_leads_to_the_undo(site):
    edited, spared, other = crm.add(3)
    first, second = damage(site, edited, spared), damage(site, other)
    crm.records[edited]["stage"] = "<b>theirs</b>"
    lee = site.visitor("lee")
    for path in ("/runs", "/tools"):
        assert (
            not site.visitor("ivy")
            .open(path)
            .tree.xpath("//a[starts-with(@href, '/undo')] | //main//form//button[svg]")
        )
    assert "Tick the runs" in lee.open("/runs").press("Undo the ticked runs…").text

    ticks = {f"run:{run.id}": "on" for run in (first, second)}
    preview = lee.open("/runs").press("Undo the ticked runs…", **ticks)
    assert "2 of 3 writes would be undone, with 1 conflict" in preview.text
    merging = preview.press("Preview it as a merge")
    assert "stage lead lost <b>theirs</b> kept" in merging.text
    crm.records[other]["region"] = "west"
    stale = ended(site, merging.press("Undo 3 writes", reason="Bad prompt"))
    assert "Nothing was undone: 1 write is no longer as previewed" in stale.text
    assert ("region north east east west" in stale.text, crm.undone) == (True, [])

    merging = stale.press("Preview it again")
    assert merging.tree.xpath("//textarea/text()") == ["Bad prompt"]
    left_out = {f"out:{first.actions[1].id}": "on"}
    done, again = (merging.press("Undo 3 writes", reason="Bad prompt", **left_out) for _ in range(2))
    assert done.response.url == again.response.url
    assert "2 undone" in ended(site, done).text
    assert crm.read(edited, spared, other) == [("<b>theirs</b>", "north"), ("lost", "east"), ("lead", "west")]
    back = lee.open(merging.response.url.path)
    assert ("has been confirmed" in back.text, back.tree.xpath("//main//button")) == (True, [])


def test_conflicts_are_settled_together_from_the_undo_and_from_attention(site):
    merged, forced, *staying = numbers = crm.add(4)
    run = damage(site, *numbers)
    for number in numbers:
        crm.records[number]["stage"] = "theirs"
    lee, out = site.visitor("lee"), [f"out:{action.id}" for action in run.actions]
    page = lee.open(f"/runs/{site.undo('lee', run=run.id).id}")
    assert "4 writes not undone" in page.text
    assert len(page.tree.xpath("//article")) == len(page.buttons("Merge…")) == 4
    assert not page.tree.xpath("//*[contains(@class, 'good')][. = 'Completed']")

    ended(site, page.press("Merge them…", **dict.fromkeys(out[1:], "on")).press("Undo 1 write"))
    forcing = lee.open("/attention").press("Force them…", reason="Mine", **dict.fromkeys(out[2:], "on"))
    assert "theirs to overwrite" in forcing.text
    ended(site, forcing.press("Undo 1 write"))
    assert "2 writes will stay" in lee.open("/attention").press("Let them stay").text

    assert "Can be undone" not in lee.open(f"/actions/{run.actions[-1].id}").text
    assert "4 writes: set_fields · 2 dismissed · 2 undone" in lee.open("/runs").text
    assert crm.read(merged, forced, *staying) == [
        ("theirs", "north"),
        ("lead", "north"),
        *[("theirs", "east")] * 2,
    ]
    assert 'by lee, overwriting stage ("theirs"). Mine' in site.visitor("ivy").open(f"/runs/{run.id}").text


def test_a_selection_keeps_the_status_filter_and_includes_its_last_minute(site):
    (number,) = crm.add(1)
    run = damage(site, number)
    ((sent,),) = site.sql("SELECT sent_at FROM actions WHERE run_id = %s", run.id)
    minute, lee = f"{sent.astimezone(UTC):%Y-%m-%dT%H:%M}", site.visitor("lee")

    for status, count in (("completed", 1), ("failed", 0)):
        listed = lee.open("/runs", target=f"deal/{number}", status=status, until=minute)
        (link,) = listed.tree.xpath("//a[normalize-space() = 'Undo by selection']/@href")
        preview = lee.open(link).press("Preview", user="ana")
        assert f"{count} of {count} write" in preview.text
        (back,) = preview.tree.xpath("//a[. = 'Go back']/@href")
        assert lee.open(back).tree.xpath("//input[@name = 'user' or @name = 'until']/@value") == [
            "ana",
            minute,
        ]
