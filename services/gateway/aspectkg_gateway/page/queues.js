// What there is to review. A queue lists its items and shows one; each decision returns its undoing.
import { call } from "./api.js";
import { h, pathText, percent, route } from "./dom.js";
import { empty, facts, later, licenceTag, tag } from "./parts.js";
import { picture, titleOf } from "./pictures.js";

const sourceOf = (doubt) => (doubt.path.length ? doubt.aspect_id : null);
const placeOf = (doubt) =>
  pathText([doubt.entity_name, ...(doubt.action === "move" ? doubt.target : doubt.path)]);

/** For each entity's image, the verdict on it by aspect: as last listed, and as given here since. */
const verdicts = new Map();
const pairOf = (doubt) => `${doubt.image_id} ${doubt.entity_id}`;

function noteVerdicts(doubt) {
  const given = (verdict) => doubt[`${verdict}_in`].map((aspect) => [aspect, verdict]);
  verdicts.set(pairOf(doubt), new Map([...given("accepted"), ...given("rejected")]));
}

/** Notes what a request changes, and gives the undoing that puts the earlier verdicts back. */
async function change(doubt, path, request, changes) {
  const about = { entity: doubt.entity_id, image_id: doubt.image_id };
  const known = () => verdicts.get(pairOf(doubt));
  const earlier = changes.map(([id]) => [id, known().get(id) ?? null]);
  await call(path, { body: { ...about, ...request } });
  for (const [id, verdict] of changes) known().set(id, verdict);
  return async () => {
    for (const [id, verdict] of earlier) {
      const aspect = id === doubt.aspect_id ? sourceOf(doubt) : id;
      // A decision is already withdrawn if an undoing failed halfway.
      await call("review", { body: { ...about, aspect, verdict } }).catch((error) => {
        if (verdict || error.status !== 404) throw error;
      });
      known().set(id, verdict);
    }
  };
}

const ruleInPlace = (doubt, verdict) =>
  change(doubt, "review", { aspect: sourceOf(doubt), verdict }, [[doubt.aspect_id, verdict]]);

const move = (doubt, to) =>
  to === doubt.aspect_id
    ? ruleInPlace(doubt, "accepted")
    : change(doubt, "move", { aspect: sourceOf(doubt), to }, [
        [doubt.aspect_id, "rejected"],
        [to, "accepted"],
      ]);

const VERDICTS = { hide: "Hidden by the model", move: "Moved by the model" };

const links = {
  label: "Links",
  nothing: [
    "No doubtful links",
    "Searched pictures that the model hid, moved or scored low appear here.",
  ],
  async list(params, signal) {
    const page = await call("doubts", { params, signal });
    page.doubts.forEach(noteVerdicts);
    return [page.doubts, page.next_offset];
  },
  key: (doubt) => `${doubt.aspect_id} ${doubt.image_id}`,
  title: titleOf,
  subtitle: placeOf,
  picture: (doubt, signal) => picture(doubt.image_id, titleOf(doubt), 1024, signal),
  question: (doubt) => [
    "Does it belong in ",
    h(
      "a",
      {
        href: route("entity", { id: doubt.entity_id, aspect: doubt.target_id || sourceOf(doubt) }),
      },
      placeOf(doubt),
    ),
    "?",
  ],
  details: (doubt) => [
    h(
      "p.row",
      tag(VERDICTS[doubt.action] ?? `Low score: ${doubt.score.toFixed(2)}`, "warn"),
      licenceTag(doubt.licence),
    ),
    facts([
      ["Why", doubt.reason],
      ["Caption", h("a", { href: route("image", { id: doubt.image_id }) }, titleOf(doubt))],
      ["Found for", doubt.action === "move" && pathText(doubt.path)],
      ["Search", doubt.query],
    ]),
  ],
  accept: (doubt) =>
    doubt.action === "move" ? move(doubt, doubt.target_id) : ruleInPlace(doubt, "accepted"),
  reject: (doubt) => ruleInPlace(doubt, "rejected"),
  move,
};

async function judge({ entity_id: entity, property, value, uri }, verdict) {
  const send = (verdict) =>
    call("attributes/review", { body: { entity, property, value: uri || value, verdict } });
  await send(verdict);
  return () => send(null);
}

const reason = ({ words, source, path }) =>
  h(
    "p",
    words && `“${words}” `,
    h("span.muted", [source, path.join(" › ")].filter(Boolean).join(": ")),
  );

const attributes = {
  label: "Attributes",
  nothing: [
    "No predictions to review",
    "Values that are predicted for a collection's records appear here.",
  ],
  async list(params, signal) {
    const page = await call("attributes", { params: { ...params, statuses: "predicted" }, signal });
    return [page.attributes, page.next_offset];
  },
  key: (item) => JSON.stringify([item.entity_id, item.property, item.value]),
  title: (item) => item.entity_name,
  subtitle: (item) => `${item.property}: ${item.value}`,
  picture: (item, signal) =>
    later(async () => {
      const { images } = await call("images", {
        params: { entity: item.entity_id, limit: 1 },
        signal,
      });
      return images.length
        ? picture(images[0].id, item.entity_name, 1024, signal)
        : empty("No picture", "This record has only text.");
    }),
  question: (item) => [
    `Is the ${item.property} of `,
    h("a", { href: route("entity", { id: item.entity_id }) }, item.entity_name),
    ` “${item.value}”?`,
  ],
  details: (item, signal) => [
    h(
      "p.row",
      tag(`${percent(item.confidence)} confident`, "good"),
      item.guessed && tag("A guess", "warn"),
    ),
    facts([
      ["Record", `${item.collection}, ${item.record_id}`],
      ["Evidence", item.evidence.length && item.evidence.map(reason)],
    ]),
    later(async () => {
      const { text } = await call("entity", { params: { entity: item.entity_id }, signal });
      return (
        text &&
        h("figure.evidence", h("figcaption", "The record"), h("blockquote", { dir: "auto" }, text))
      );
    }),
  ],
  accept: (item) => judge(item, "accepted"),
  reject: (item) => judge(item, "rejected"),
};

export const QUEUES = new Map(Object.entries({ links, attributes }));
