import { call, recent } from "../api.js";
import { h, route } from "../dom.js";
import { empty, facet, heading, later, paged, tag } from "../parts.js";
import { picture } from "../pictures.js";

const PAGE = 24;

/** Its overall image or else its best. The tile does without if either call fails. */
async function cover(entity, signal) {
  const params = { entity: entity.id };
  const id =
    (await call("entity", { params, signal })).image_id ??
    (await call("images", { params: { ...params, limit: 1 }, signal })).images[0]?.id;
  return id && picture(id, "", 480, signal);
}

function tile(entity, signal) {
  const initial = h("span.picture.initial", { "aria-hidden": "true" }, [...entity.name][0]);
  cover(entity, signal).then(
    (found) => found && initial.replaceWith(found),
    () => {},
  );
  return h(
    "li.card",
    h(
      "a",
      { href: route("entity", { id: entity.id }) },
      initial,
      h("span.name", { dir: "auto" }, entity.name),
    ),
    h(
      "p.row",
      entity.types.slice(0, 3).map((type) => tag(type)),
    ),
  );
}

export default async function entities({ params, signal, go }) {
  const { types } = await recent("facets", signal);
  const apply = (event) => {
    event.preventDefault();
    go(route("entities", Object.fromEntries(new FormData(form))));
  };
  const form = h(
    "form.filters",
    { role: "search", onsubmit: apply },
    h(
      "label.field.wide",
      "Name",
      h("input", { id: "q", name: "q", type: "search", value: params.q }),
    ),
    facet("type", "Type", types, params.type, apply),
    h("button.primary", { id: "find" }, "Find"),
  );
  const fetchPage = (offset) =>
    call("entities", {
      params: { query: params.q, types: params.type, limit: PAGE, offset },
      signal,
    });
  const nothing = empty(
    params.q || params.type ? "No entity matches" : "The graph is empty",
    "Add entities from Wikipedia or from your own files.",
    h("a.button", { href: route("build") }, "Add entities"),
  );
  return [
    heading("Entities", "What the graph knows, each with its pictures by aspect."),
    form,
    later(() =>
      paged(h("ul.tiles"), fetchPage, "entities", (entity) => tile(entity, signal), nothing),
    ),
  ];
}
