import { call } from "../api.js";
import { external, h, pathText, route } from "../dom.js";
import { finder } from "../finder.js";
import { heading, tag } from "../parts.js";

const EXCERPT = 320;

function excerpt(text) {
  const points = [...text.split("\n")[0]];
  return points.length > EXCERPT
    ? `${points
        .slice(0, EXCERPT)
        .join("")
        .replace(/\s+\S*$/, "")}…`
    : points.join("");
}

function tree(aspects, chosen, params) {
  const link = (id, label, number) =>
    h(
      "a",
      {
        id: `aspect-${id}`,
        href: route("entity", { ...params, aspect: id }),
        "aria-current": id === chosen && "true",
      },
      h("span", { dir: "auto" }, label),
      h("span.number", number?.toLocaleString()),
    );
  const root = h("ul", h("li", link("", "All pictures")));
  const items = new Map();
  for (const { id, path, image_count } of aspects) {
    const item = h("li", link(id, path.at(-1), image_count));
    const parent = items.get(JSON.stringify(path.slice(0, -1)));
    items.set(JSON.stringify(path), item);
    (parent ? (parent.querySelector("ul") ?? parent.appendChild(h("ul"))) : root).append(item);
  }
  return root;
}

export default async function entity(view) {
  const { params, signal } = view;
  const scope = { entity: params.id, aspect: params.aspect };
  const found = await call("entity", { params: { entity: params.id }, signal });
  const [{ aspects }, aspect, gallery] = await Promise.all([
    call("aspects", { params: { entity: found.id }, signal }),
    params.aspect && call("aspect", { params: scope, signal }),
    finder(view, scope),
  ]);
  const articles = found.articles.filter((article) => article.url);
  return [
    heading(
      found.name,
      excerpt(found.text),
      h(
        "p.row",
        found.types.map((type) => tag(type)),
        articles.map((article) => external(article.url, `Article (${article.language})`)),
        h("a", { href: route("review", { entity: found.id }) }, "Review its links"),
      ),
    ),
    h(
      "div.beside",
      h(
        "details.tree",
        { open: matchMedia("(min-width: 761px)").matches },
        h("summary", `Aspects (${aspects.length})`),
        h("nav", { "aria-label": "Aspects" }, tree(aspects, aspect?.id ?? "", params)),
      ),
      h(
        "section.stack",
        h(
          "div",
          h("h2", { dir: "auto" }, aspect ? pathText(aspect.path) : "All pictures"),
          aspect && h("p.lead", excerpt(aspect.text)),
        ),
        gallery,
      ),
    ),
  ];
}
