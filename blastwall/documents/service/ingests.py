"""Changing the shared documents and records. All of it takes `admin`."""

from collections import Counter
from functools import partial

from blastwall.documents.activity import destination_of, table_options
from blastwall.documents.files import FILE_BYTES
from blastwall.documents.plugin import library_of
from blastwall.documents.results import Backlog
from blastwall.documents.service.reading import Body
from blastwall.domain.requests import FileRef, Ingest
from blastwall.domain.values import count
from blastwall.infra.settings import DEFAULT_AGENT
from blastwall.ledger.locked_run import LockedRun, new_run
from blastwall.ledger.rows import StepKind, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.rights import may_administer
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.runs.showing import show_run
from blastwall_client.errors import Forbidden, InvalidInput
from blastwall_client.states import RunKind
from blastwall_client.views import FileStaged, Page, Run


async def changed(caller: Caller, request: Ingest) -> Page[FileRef]:
    await _check_admin(caller)
    unchanged = await _unchanged(caller, request)
    return Page(items=[file for file in request.files if file.name not in unchanged])


async def stage(caller: Caller, body: Body) -> FileStaged:
    await _check_admin(caller)
    return FileStaged(hash=await library_of(caller.engine).stage(await body(FILE_BYTES)))


async def start(caller: Caller, request: Ingest) -> Run:
    await _check_admin(caller)
    unchanged = await _unchanged(caller, request)
    run = await caller.ledger.transact(partial(_create, caller, request, unchanged))
    await caller.starter.start(run.id, run.kind)
    return run


async def backlog(caller: Caller) -> Backlog:
    await _check_admin(caller)
    return await library_of(caller.engine).backlog()


async def rebuild(caller: Caller) -> Backlog:
    await _check_admin(caller)
    await library_of(caller.engine).rebuild()
    return await library_of(caller.engine).backlog()


async def _check_admin(caller: Caller) -> None:
    if not await caller.ledger.transact(lambda tx: may_administer(caller.engine.policy(tx), caller.user)):
        raise Forbidden(f"the policy does not let {caller.user.name} manage documents; that takes `admin`")


async def _unchanged(caller: Caller, request: Ingest) -> set[str]:
    if twice := [name for name, times in Counter(file.name for file in request.files).items() if times > 1]:
        raise InvalidInput(f"files: {twice[0]!r} is named twice")
    files = [(file.name, file.hash) for file in request.files]
    terms = request.model_dump()
    await _check_readers(caller, request, destination_of(terms).collection)
    return await library_of(caller.engine).unchanged(
        destination_of(terms), files, table_options(terms), request.encoding
    )


async def _check_readers(caller: Caller, request: Ingest, collection: str) -> None:
    """Ingesting a restricted folder again must not publish the files that are new in it."""
    if request.readers is not None or collection == Ingest.model_fields["collection"].default:
        return
    names = [file.name for file in request.files]
    if new := await library_of(caller.engine).new_among_restricted(collection, names, request.table):
        raise InvalidInput(
            f"everything in {collection} is restricted, and {new[0]!r} would be for everybody; "
            'name its readers, or give "*" if that is meant'
        )


def _create(caller: Caller, request: Ingest, unchanged: set[str], tx: Transaction) -> Run:
    if request.files:
        task = f"Ingest {count(len(request.files), 'file')} into {request.collection}"
    else:
        task = f"Remove {len(request.remove) or 'all'} from {request.collection}"
    asked = request.model_dump(exclude={"files", "remove", "remove_all"}) | {"task": task}
    run = new_run(
        tx,
        asked | {"unchanged": len(unchanged)},
        kind=RunKind.INGEST,
        requester=caller.user.name,
        agent=DEFAULT_AGENT,
    )
    jobs = [("ingest", file.model_dump()) for file in request.files if file.name not in unchanged]
    jobs += [("remove", {"name": name}) for name in request.remove]
    jobs += [("remove_all", {"name": request.collection})] if request.remove_all else []
    locked = LockedRun.start(tx, run, files=len(jobs))
    locked.add_steps(
        *(
            StepRow(
                run_id=run.id,
                step=step,
                turn=0,
                kind=StepKind.FILE,
                tool=job,
                call=locked.store_content(file),
            )
            for step, (job, file) in enumerate(jobs, start=1)
        )
    )
    return show_run(Access(caller, tx), locked.run)
