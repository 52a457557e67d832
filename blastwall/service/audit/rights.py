"""Who may do what in the audit."""

from blastwall.ledger.transaction import Transaction
from blastwall.policies.rights import audits_everything, may_administer, may_oversee
from blastwall.policies.rules import Verb
from blastwall.service.access.caller import Caller
from blastwall_client.errors import Forbidden


def check_overseer(caller: Caller, tx: Transaction) -> None:
    if not may_oversee(caller.engine.policy(tx), caller.user):
        raise Forbidden("this is about everybody's runs, so it takes `audit` or `admin`")


def check_auditor(caller: Caller, tx: Transaction, deed: str) -> None:
    """`admin` does not do: it lets nobody read other people's runs."""
    if not audits_everything(caller.engine.policy(tx), caller.user):
        raise Forbidden(f"{deed} takes `audit` on every tool and object")


def check_audits_anything(caller: Caller, tx: Transaction) -> None:
    if not caller.engine.policy(tx).may_ever(caller.user, Verb.AUDIT):
        raise Forbidden(f"the policy does not let {caller.user.name} audit any write; that takes `audit`")


def check_admin(caller: Caller, tx: Transaction, deed: str) -> None:
    if not may_administer(caller.engine.policy(tx), caller.user):
        raise Forbidden(f"the policy does not let {caller.user.name} {deed}; that takes `admin`")
