"""What is made of a provider's claims. They are sample data, in the shapes that the providers document."""

import pytest

from blastwall.infra.settings import OidcSettings
from blastwall.service.access.claims import identity_of
from blastwall_client.errors import Forbidden

GOOGLE = {"iss": "https://accounts.google.com", "sub": "1", "email_verified": True}


def identity(claims, **settings):
    oidc = OidcSettings(issuer="https://login.example.com", client_id="blastwall", **settings)
    return identity_of({"iss": oidc.issuer, "sub": "1"} | claims, oidc)


@pytest.mark.parametrize(
    ("given", "groups"),
    [
        (None, []),
        ("Domain Users", ["Domain Users"]),
        ("CN=Temps,OU=Groups,DC=example", ["CN=Temps,OU=Groups,DC=example"]),
        (["Sales, EMEA", 42], ["Sales, EMEA", "42"]),
        (["*All", " Temp\xa0Staff\u200b\0"], ["*All", "Temp Staff"]),
    ],
)
def test_no_group_is_dropped(given, groups):
    assert identity({"preferred_username": "ana", "groups": given}).groups == groups


@pytest.mark.parametrize(
    "claims",
    [
        {"hasgroups": True},
        {"_claim_names": {"groups": "src1"}},
        {"_claim_names": {"groups": "src1"}, "groups": ["some"]},
        *({"groups": given} for given in ("a,b", "a;b", '["a"]', [{"name": "a"}], {"a": {}}, [["a"]], True)),
    ],
)
def test_groups_that_cannot_be_read_refuse_the_sign_in(claims):
    with pytest.raises(Forbidden, match="groups"):
        identity({"preferred_username": "ana"} | claims)


def test_a_claim_may_be_nested_or_have_dots_in_its_name():
    claims = {"preferred_username": "ana", "realm_access": {"roles": ["a"]}, "https://x.example/roles": ["b"]}
    assert identity(claims, groups_claim="realm_access.roles").groups == ["a"]
    assert identity(claims, groups_claim="https://x.example/roles").groups == ["b"]


def test_google_names_a_person_by_an_address_that_it_hosts():
    for account in ({"email": "ana@example.com", "hd": "example.com"}, {"email": "ana@gmail.com"}):
        who = identity(GOOGLE | account, name_claim="email")
        assert (who.name, who.groups) == (account["email"], [])
        with pytest.raises(Forbidden, match='name_claim = "email"'):
            identity(GOOGLE | account)
        with pytest.raises(Forbidden, match="no verified email"):
            identity(GOOGLE | account | {"email_verified": False}, name_claim="email")
    with pytest.raises(Forbidden, match="Workspace or Gmail"):
        identity(GOOGLE | {"email": "ana@example.com"}, name_claim="email")


def test_attributes_come_from_the_claims_that_the_config_names():
    mapped = {"region": "address.region", "sites": "sites", "level": "level"}
    claims = {"preferred_username": "ana", "address": {"region": "EU"}, "sites": ["a", 2], "other": "x"}
    assert identity(claims, attributes=mapped).fields == {"region": "EU", "sites": ["a", 2]}
    for bad in ({"a": 1}, "a\0b", [["a"]]):
        with pytest.raises(Forbidden, match=r"oidc\.attributes\.level"):
            identity(claims | {"level": bad}, attributes=mapped)
