"""People's attributes, from the config and from sign-in, now and in the past."""

from blastwall import Context, Toolkit
from blastwall.service.access import sessions
from blastwall.service.access.claims import Identity
from tests.world import POLICY

CONFIG = '[users.ana]\nregion = "EU"\nuntil = 2999-01-04\n[users.lee]\nlevel = 3\n'
RULES = """\
p, *, use, send_mail, *, now > user.until, deny
p, *, approve, *, *, user.region != "EU" or user.level < 3, deny
"""


def test_the_past_is_judged_by_the_attributes_that_held_then(make_world):
    kit = Toolkit()

    @kit.read
    def about_me(ctx: Context) -> dict:
        return ctx.directory

    world = make_world(config=CONFIG, policy=POLICY + RULES, toolkits=[kit])

    def sign_in(**claims):
        who = Identity("sub", "lee", claims, [])
        world.rig._portal.call(sessions.open_from_provider, world.rig._api.engine, who)
        return world.sql("SELECT clock_timestamp()")[0][0]

    def approvers(when):
        holders = world.ivy.who_can("send_mail", "mail/1", at=when).items
        return {each.user: each.provided for each in holders if each.verb == "approve"}

    assert world.outside().call("about_me").result == {"region": "EU", "until": "2999-01-04"}
    in_europe = sign_in(region="EU", level=1)
    assert world.outside("lee").call("about_me").result == {"region": "EU", "level": 3}
    sign_in(region="EU", email="lee@home.example")
    mail = world.outside().write("send_mail", to="a@example.com")
    world.lee.approve(mail)
    world.reaches(mail, "applied")

    moved = sign_in(region="US")
    erasure = world.oda.audit_erase("A customer asked.", subjects=["lee@home.example"])
    assert (erasure.contents, ["sign-in claims" in note for note in erasure.notes]) == (0, [True])
    assert "region" not in approvers(in_europe)["lee"]
    assert "lee" not in approvers(moved)
    assert world.ivy.audit_controls().breaches == []
    sign_in()
    assert world.outside("lee").call("about_me").result == {"level": 3}

    world.oda.audit_erase("They asked.", user="lee")
    assert not any(
        b'"US"' in body for (body,) in world.sql("SELECT body FROM contents WHERE body IS NOT NULL")
    )
