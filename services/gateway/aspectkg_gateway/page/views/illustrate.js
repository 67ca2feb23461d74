import { call } from "../api.js";
import { count, h, pathText, percent, put, route } from "../dom.js";
import { empty, heading, later, tag } from "../parts.js";
import { card } from "../pictures.js";

const PICTURES = 6;
const EXAMPLE_ENTITIES = 3;

/** A text that this graph can illustrate: a sentence from an aspect of some of its entities. */
async function exampleText(signal) {
  const { entities } = await call("entities", { params: { limit: EXAMPLE_ENTITIES }, signal });
  const sentences = entities.map(async ({ id: entity, name }) => {
    const { aspects } = await call("aspects", { params: { entity }, signal });
    const aspect = aspects.find((each) => each.image_count)?.id;
    const { text } = await call(aspect ? "aspect" : "entity", {
      params: { entity, aspect },
      signal,
    });
    return `${name}: ${text.split(/(?<=[.!?])\s/)[0]}`;
  });
  return (await Promise.all(sentences)).join("\n\n");
}

function details(mention, signal) {
  const { aspect, images } = mention;
  const href = route("entity", { id: mention.entity_id, aspect: aspect?.id });
  return [
    h(
      "div.row.spread",
      h(
        "h2",
        { dir: "auto" },
        h("a", { href }, pathText([mention.entity_name, ...(aspect?.path ?? [])])),
      ),
      aspect ? tag(`${percent(aspect.probability)} likely`, "good") : tag("No particular aspect"),
    ),
    aspect?.evidence.passage &&
      h(
        "figure.evidence",
        h("figcaption", `Evidence, from ${pathText(aspect.evidence.path)}`),
        h("blockquote", { dir: "auto" }, aspect.evidence.passage),
      ),
    images.length
      ? h(
          "ul.gallery.large",
          images.map((image) => card(image, signal, { credit: true })),
        )
      : empty("No pictures for this yet", "Another of the entity's aspects may have some."),
  ];
}

async function annotated(params, signal) {
  const { text } = params;
  const { mentions } = await call("annotate", { body: { text, images: PICTURES }, signal });
  const edit = h("a.button.small", { href: route("illustrate", { draft: text }) }, "Edit the text");
  if (!mentions.length)
    return empty(
      "No entity of this graph is mentioned",
      "A name that is also an ordinary word counts only where its paragraph is about it.",
      edit,
    );

  const panel = h("section.stack", { "aria-label": "The chosen mention", "aria-live": "polite" });
  const choose = (index) => {
    marks.forEach((mark, n) => (mark.ariaPressed = String(n === index)));
    put(panel, details(mentions[index], signal));
    if (!signal.aborted)
      history.replaceState(null, "", route("illustrate", { text, mention: index || null }));
  };
  // The API counts in code points, and a JavaScript string in UTF-16 units.
  const points = [...text];
  const between = (start, end) => points.slice(start, end).join("");
  const marks = mentions.map(({ start, end }, n) =>
    h("button.mention", { onclick: () => choose(n) }, between(start, end)),
  );
  const copy = marks.map((mark, n) => [
    between(mentions[n - 1]?.end ?? 0, mentions[n].start),
    mark,
  ]);
  choose(mentions[params.mention] ? Number(params.mention) : 0);
  return h(
    "div.halves",
    h(
      "section.sheet.stack",
      { "aria-label": "Your text" },
      h("div.row.spread", h("p.label", count(mentions.length, "mention")), edit),
      h("p.copy", { dir: "auto" }, copy, between(mentions.at(-1).end)),
    ),
    panel,
  );
}

function editor({ params, signal, go }) {
  const input = h(
    "textarea.copy",
    {
      id: "text",
      rows: 9,
      required: true,
      dir: "auto",
      placeholder: "Paste an article, a paragraph or one sentence.",
    },
    params.draft,
  );
  const outcome = h("div.region");
  const onsubmit = (event) => {
    event.preventDefault();
    go(route("illustrate", { text: input.value }));
  };
  const onkeydown = (event) =>
    event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const showExample = async () => {
    const text = await exampleText(signal);
    if (text) return go(route("illustrate", { text }));
    return empty(
      "The graph is empty",
      "There is nothing to illustrate with yet.",
      h("a.button", { href: route("build") }, "Add entities"),
    );
  };
  const form = h(
    "form.sheet.stack.narrow",
    { onsubmit, onkeydown },
    h("label.field", "Your text", input),
    h(
      "div.row",
      h("button.primary", "Find pictures"),
      h(
        "button",
        { type: "button", onclick: () => put(outcome, later(showExample)) },
        "Try an example",
      ),
      h("span.muted.keys", h("kbd", "Ctrl"), " + ", h("kbd", "Enter")),
    ),
    outcome,
  );
  return form;
}

export default function illustrate(view) {
  const { params, signal } = view;
  return [
    heading("Illustrate", "Pictures for what a text says about each thing it mentions."),
    params.text?.trim()
      ? later(() => annotated(params, signal), "Reading the text…")
      : editor(view),
  ];
}
