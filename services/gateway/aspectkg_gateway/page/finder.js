// A gallery with its search and filters, for the whole graph or for one entity.
import { call, recent } from "./api.js";
import { h, pathText, route } from "./dom.js";
import { dropTarget, empty, facet, fileButton, later, paged } from "./parts.js";
import { blobUrl, card } from "./pictures.js";

const PAGE = 40;
/** The picture to search by. A URL can't hold it, so it lasts until the page is reloaded. */
let dropped;

export async function finder({ name, params, signal, go }, scope = {}) {
  const [facets, { categories }] = await Promise.all([
    recent("facets", signal),
    recent("categories", signal),
  ]);
  const example = params.like && params.like === dropped?.name ? dropped : null;
  const apply = (changes = {}) =>
    go(route(name, { ...params, ...Object.fromEntries(new FormData(form)), ...changes }));
  const searchBy = ([file]) => {
    dropped = file;
    apply({ like: file.name, q: "" });
  };
  const onsubmit = (event) => {
    event.preventDefault();
    apply(form.elements.q.value.trim() ? { like: "" } : {});
  };
  const form = h(
    "form.filters",
    { role: "search", onsubmit },
    h(
      "label.field.wide",
      "Describe a picture",
      h("input", {
        id: "q",
        name: "q",
        type: "search",
        value: params.q,
        placeholder: "or drop one here",
      }),
    ),
    !scope.entity && facet("type", "Type", facets.types, params.type, () => apply()),
    facet("licence", "Licence", facets.licences, params.licence, () => apply()),
    (categories.length || params.objects) &&
      h(
        "label.field",
        "Objects",
        h("input", {
          id: "objects",
          name: "objects",
          list: "categories",
          value: params.objects,
          placeholder: "two people",
        }),
        h(
          "datalist",
          { id: "categories" },
          categories.map((each) => h("option", { value: each.name })),
        ),
      ),
    h(
      "div.row",
      h("button.primary", { id: "find" }, "Search"),
      fileButton("By picture…", { accept: "image/*" }, searchBy),
    ),
  );

  const text = params.q?.trim() || null;
  const objects = params.objects?.trim() || null;
  const fetchPage = (offset) => {
    const wanted = {
      ...scope,
      types: params.type,
      licences: params.licence,
      objects,
      limit: PAGE,
      offset,
    };
    if (example) return call("search/image", { params: wanted, body: example, signal });
    return call(scope.entity ? "images" : "search", { params: { ...wanted, text }, signal });
  };
  const results = () => {
    if (params.like && !example)
      return empty("Choose the picture again", `A link can't hold “${params.like}”.`);
    if (!scope.entity && !example && !text && !objects) {
      return empty(
        "What are you looking for?",
        "Describe what the picture shows, or drop a similar one here.",
      );
    }
    const nothing =
      params.licence || params.type || objects
        ? empty("No picture passes these filters", "Try without one of them.")
        : empty("No pictures here yet", "A build adds them.");
    const show = (image) =>
      card(image, signal, { note: scope.entity && pathText(image.aspects[0] ?? []) });
    return later(() => paged(h("ul.gallery"), fetchPage, "images", show, nothing));
  };
  const shownExample =
    example &&
    h(
      "p.example",
      h("img", { src: blobUrl(example, signal), alt: "" }),
      h("span", `Pictures like ${example.name}`),
      h("button.small", { onclick: () => apply({ like: "" }) }, "Clear"),
    );
  return dropTarget(h("div.finder", form, shownExample, results()), searchBy);
}
