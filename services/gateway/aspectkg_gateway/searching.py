"""Searching the whole graph by a text, an image or objects."""

from functools import partial

from aspectkg.domain import ImagePage
from aspectkg.errors import ErrorInfo
from aspectkg.filters import tag_filter
from aspectkg.graph import MAX_SEARCH_DEPTH, SEARCH_SIZE, AspectName, aspect_text, require_one_query
from aspectkg.names import Names, as_list
from aspectkg.settings import DEFAULT_IMAGE_MODEL
from aspectkg.vectors import IMAGES, Vectors
from aspectkg_gateway import hits
from aspectkg_gateway.checks import require_page, require_range, require_text, require_unicode
from aspectkg_gateway.objects import ObjectFilter
from aspectkg_gateway.similarity import reranked
from aspectkg_gateway.use_cases import UseCases


class SearchUseCases(UseCases):
    def search(
        self,
        text: str | None = None,
        *,
        image: bytes | None = None,
        entity: str | None = None,
        aspect: AspectName | None = None,
        types: Names = (),
        licences: Names = (),
        limit: int = SEARCH_SIZE,
        offset: int = 0,
        rerank: bool = True,
        objects: str | None = None,
    ) -> ImagePage:
        query = require_one_query(text, image, objects)
        if isinstance(query, str):
            require_text("text", query, self._settings.max_text_chars)
        require_page(limit, offset)
        require_range("offset plus limit", offset + limit, 1, MAX_SEARCH_DEPTH)
        require_unicode(
            "filter", "".join([aspect_text(aspect) or "", *as_list(types), *as_list(licences)])
        )
        owner = self._entity(entity) if entity is not None else None
        wanted = tag_filter(
            entity_id=owner.id if owner else None,
            aspect_id=self._aspect(owner, aspect).id if owner and aspect else None,
            heading=None if owner else aspect_text(aspect),
            types=as_list(types),
            licences=as_list(licences),
        )
        containing = None if objects is None else ObjectFilter(self._services, objects)
        count, found = offset + limit + 1, []
        if query is not None:
            space = self._services.space(IMAGES)
            vector = self._query_vector(query)
            if wanted:
                self._pipeline.retag()
            search = containing.nearest if containing else partial(hits.nearest, self._services)
            nearest = partial(search, space, vector, wanted)
            if IMAGES in self._metadata.spaces():
                # Another model would first have to embed every concept, which takes minutes.
                reranks = rerank and image is not None and space.model == DEFAULT_IMAGE_MODEL
                found = (
                    reranked(self._services, vector, nearest, count) if reranks else nearest(count)
                )
        elif containing:
            found = containing.best(owner.id if owner else None, wanted, count)
        page = hits.page_of(found, limit, offset)
        if offset + limit == MAX_SEARCH_DEPTH:
            page.next_offset = None
        return page

    def _query_vector(self, query: str | bytes) -> Vectors:
        if isinstance(query, str):
            vectors = self._services.embedder.embed_queries([query])
        else:
            result = self._services.embedder.embed_images([query])
            if isinstance(result.outcomes[0], ErrorInfo):
                raise result.outcomes[0].to_exception()
            vectors = result.vectors
        return vectors.reshape(-1)
