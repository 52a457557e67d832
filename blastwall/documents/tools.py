"""The read tools over a library."""

from typing import Annotated

from pydantic import Field

from blastwall.documents.library import Library
from blastwall.documents.queries import MOST_CONDITIONS, Condition
from blastwall.documents.query import query_tools
from blastwall.documents.readers import reader_of
from blastwall.documents.search.hybrid import MOST_PASSAGES
from blastwall.domain.values import JsonObject
from blastwall.tools import Context, Toolkit

_Limit = Annotated[int, Field(ge=1, le=MOST_PASSAGES)]
_Filters = Annotated[
    tuple[Condition, ...],
    Field(max_length=MOST_CONDITIONS, description="On the documents' fields. All must hold."),
]


def knowledge_toolkit(library: Library) -> Toolkit:
    """search, search_uploads, fetch, query and describe. `listing.offered_tools` says which a reader gets."""
    toolkit = Toolkit()
    read = toolkit.read(trusted=["document"], untrusted=["text", "quote"])

    @read
    async def search(
        ctx: Context, query: str, collection: str | None = None, where: _Filters = (), limit: _Limit = 8
    ) -> JsonObject:
        """Use to find the passages of documents that say something, by keywords and by meaning.

        It gives the best few, never all: to count or list documents by their fields, use `query`.
        """
        return (await library.search(reader_of(ctx), query, collection, where, limit)).model_dump(mode="json")

    @read
    async def search_uploads(ctx: Context, query: str, limit: _Limit = 8) -> JsonObject:
        """Use to find passages in the files that the user uploaded to this conversation."""
        return (await library.search_uploads(reader_of(ctx), query, limit)).model_dump(mode="json")

    @read
    async def fetch(
        ctx: Context,
        id: Annotated[str | None, Field(description="Of a passage or a record.")] = None,  # noqa: A002
        document: Annotated[str | None, Field(description="A document's name, if there is no id.")] = None,
        section: Annotated[str | None, Field(description='A number such as "4.3", or a heading.')] = None,
        reference: Annotated[str | None, Field(description='Such as "subject to Section 4.3".')] = None,
    ) -> JsonObject:
        """Use to read a document, one of its sections, or the clause that a cross-reference points to.

        Say which document with `id` or `document`. A long text comes in parts, and a note gives the next id.
        """
        opened = await library.fetch(reader_of(ctx), id, document, section, reference)
        return opened.model_dump(mode="json", include={"items", "notes"})

    for tool in query_tools(library.database):
        read(tool)
    return toolkit
