import pytest

from blastwall import Context, Toolkit, Write
from blastwall.tools.catalog import Catalog
from blastwall_client.errors import ConfigError

COMPLETE = {"tier": 2, "owner": "ana", "on_misfire": "Undo it.", "cap": 1, "rate": "5/hour"}


class Irreversible(Write):
    text: str

    def preview(self, ctx): ...
    def apply(self, ctx): ...


class Reversible(Irreversible):
    def undo(self, ctx, receipt): ...


@pytest.mark.parametrize(
    ("tier", "needed"),
    [
        (1, {"owner", "on_misfire"}),
        (2, {"owner", "on_misfire", "cap", "rate"}),
        (3, {"owner", "on_misfire", "cap"}),
    ],
)
def test_each_tier_must_declare_its_own(tier, needed):
    declared = {name: COMPLETE[name] for name in needed}
    Toolkit().write(tier=tier, **declared)(Reversible)
    for name in needed:
        with pytest.raises(ConfigError, match=f"tool reversible .*{name}"):
            Toolkit().write(tier=tier, **{k: v for k, v in declared.items() if k != name})(Reversible)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tier": 4}, "tier"),
        ({"rate": "often"}, "rate"),
        ({"cap": 0}, "cap"),
        ({"batch_cap": 1}, "batch_cap must be above"),
        ({"honors_key": True}, "honors_key"),
        ({"phrasings": ["say {words}"]}, "words"),
        ({"name": "two words"}, "name"),
        ({"attributes": "owner"}, "attributes is a list of names"),
    ],
)
def test_a_wrong_declaration_is_named(change, cause):
    with pytest.raises(ConfigError, match=cause):
        Toolkit().write(**COMPLETE | change)(Reversible)


def test_tier_2_needs_an_undo():
    with pytest.raises(ConfigError, match=r"must define undo\(self, ctx, receipt\)"):
        Toolkit().write(**COMPLETE)(Irreversible)


def test_reads_are_functions_of_a_context_and_writes_are_classes():
    def forgot(name: str): ...

    with pytest.raises(ConfigError, match="ctx: Context"):
        Toolkit().read(forgot)
    with pytest.raises(ConfigError, match="a read is a function"):
        Toolkit().read(Reversible)
    with pytest.raises(ConfigError, match=r"subclass of blastwall\.Write"):
        Toolkit().write(**COMPLETE)(forgot)


def test_two_toolkits_cannot_share_a_name():
    def find(ctx: Context): ...

    kits = {"one": Toolkit(), "two": Toolkit()}
    for kit in kits.values():
        kit.read(find)
    with pytest.raises(ConfigError, match="both one and two"):
        Catalog(kits)
