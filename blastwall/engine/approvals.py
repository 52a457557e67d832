"""A waiting write's approvals, under the policy and the roles of this moment."""

from blastwall.domain.verdicts import Facts, Proposal
from blastwall.ledger import runs
from blastwall.ledger.history import history
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import gate
from blastwall.policies.quorums import Tally
from blastwall.policies.rights import Rights
from blastwall_client.verdicts import Quorum


def tally_of(tx: Transaction, rights: Rights, action: ActionRow, proposal: Proposal | None = None) -> Tally:
    """`rights` are anybody's over the action. Give `proposal` if it is newer than the stored one."""
    proposal = proposal or runs.proposal_of(tx, action)
    given = [rights.person(name) for name in action.approvals]
    return Tally(rights, proposal, _quorums(tx, rights, action, proposal), given)


def _quorums(tx: Transaction, rights: Rights, action: ActionRow, proposal: Proposal) -> list[Quorum]:
    policy = rights.policy
    if not policy.quorums:
        return []
    run = runs.run(tx, action.run_id) if "run" in policy.reads else None
    past = run and history(tx, run, action.step, policy.reads, tx.now)
    # No cap or rate bears on the quorums.
    facts = Facts(requester=rights.requester, agent=action.agent, cap=1, history=past)
    return gate(policy, proposal, facts).quorums
