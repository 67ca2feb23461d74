import { call } from "../api.js";
import { h, pathText, put, route } from "../dom.js";
import { empty, failure, heading, readOnlyNotice } from "../parts.js";
import { QUEUES } from "../queues.js";

const PAGE = 50;
const LISTED = 8;

/** Resolves to the chosen aspect, or to nothing. */
async function chooseAspect(entity, signal) {
  const { aspects } = await call("aspects", { params: { entity }, signal });
  const select = h(
    "select",
    {
      size: 8,
      required: true,
      onkeydown: (event) => event.key === "Enter" && (event.preventDefault(), form.requestSubmit()),
    },
    aspects.map(({ path }, n) => h("option", { selected: n === 0 }, pathText(path))),
  );
  const onsubmit = (event) => {
    event.preventDefault();
    dialog.close("move");
  };
  const form = h(
    "form.stack",
    { onsubmit },
    h("label.field", "Move to", select),
    h(
      "div.row",
      h("button.primary", "Move here"),
      h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
    ),
  );
  const dialog = document.body.appendChild(h("dialog", { "aria-label": "Move the picture" }, form));
  dialog.showModal();
  signal.addEventListener("abort", () => dialog.close());
  await new Promise((closed) => dialog.addEventListener("close", closed));
  dialog.remove();
  return dialog.returnValue && aspects[select.selectedIndex];
}

export default async function review({ params, signal, caller }) {
  const kind = QUEUES.has(params.kind) ? params.kind : "links";
  const queue = QUEUES.get(kind);
  const items = [];
  const undoings = [];
  let at = 0;
  let hasMore = true;
  let busy = false;
  const desk = h("div");
  const said = h("p.muted", { role: "status" });
  const trouble = h("div.region");

  async function refill() {
    // One decision can settle several links, so a page may skip some. An empty desk asks again.
    if (items.length && (!hasMore || at + LISTED < items.length)) return;
    // What was decided has left the server's list, so the items in hand are its start.
    const [page, next] = await queue.list(
      { entity: params.entity, limit: PAGE, offset: items.length },
      signal,
    );
    const held = new Set(items.map(queue.key));
    items.push(...page.filter((item) => !held.has(queue.key(item))));
    hasMore = next !== null;
  }

  async function decide(words, act) {
    const item = items[at];
    undoings.push({ item, index: at, undo: await act(item) });
    items.splice(at, 1);
    said.textContent = `${words}: ${queue.title(item)}`;
  }

  async function move() {
    const aspect = await chooseAspect(items[at].entity_id, signal);
    if (aspect)
      await decide(`Moved to ${pathText(aspect.path)}`, (item) => queue.move(item, aspect.id));
  }

  async function undo() {
    const { item, index, undo } = undoings.at(-1);
    await undo();
    undoings.pop();
    items.splice((at = index), 0, item);
    said.textContent = `Undone: ${queue.title(item)}`;
  }

  const mayDecide = () => caller.may_write && items.length;
  const actions = [
    {
      label: "Accept",
      key: "a",
      style: ".primary",
      may: mayDecide,
      run: () => decide("Accepted", queue.accept),
    },
    {
      label: "Reject",
      key: "r",
      style: ".danger",
      may: mayDecide,
      run: () => decide("Rejected", queue.reject),
    },
    queue.move && { label: "Move", key: "m", may: mayDecide, run: move },
    { label: "Undo", key: "u", may: () => undoings.length, run: undo },
    { label: "Previous", key: "k", may: () => at > 0, run: () => at-- },
    { label: "Next", key: "j", may: () => at < items.length - 1, run: () => at++ },
  ].filter(Boolean);

  /** One at a time, so that a second key press never rules on what has not been seen. */
  async function perform({ may, run }) {
    if (busy || !may()) return;
    busy = true;
    put(trouble);
    try {
      await run();
      await refill();
    } catch (error) {
      put(trouble, failure(error));
    }
    busy = false;
    draw();
  }

  for (const action of actions) {
    const attributes = { "aria-keyshortcuts": action.key, onclick: () => perform(action) };
    action.button = h(
      `button${action.style ?? ""}`,
      attributes,
      action.label,
      h("kbd.keys", { "aria-hidden": "true" }, action.key.toUpperCase()),
    );
  }
  const bar = h(
    "div.row.actions",
    actions.map((action) => action.button),
    said,
  );

  function draw() {
    at = Math.max(0, Math.min(at, items.length - 1));
    // Unlike `disabled`, this lets a button keep the focus.
    for (const { button, may } of actions) button.ariaDisabled = String(!may());
    bar.hidden = !items.length && !undoings.length;
    const item = items[at];
    if (!item) return put(desk, empty(...queue.nothing));
    const coming = (other, n) =>
      h(
        "li",
        h(
          "button.listed",
          { onclick: () => perform({ may: () => true, run: () => (at += n + 1) }) },
          h("span", queue.title(other)),
          h("span.muted", queue.subtitle(other)),
        ),
      );
    const following = items.slice(at + 1, at + LISTED / 2 + 1);
    put(
      desk,
      h(
        "div.viewer",
        h("div.stage.fixed", queue.picture(item, signal)),
        h(
          "div.stack",
          h("p.label", `${at + 1} of ${items.length}${hasMore ? "+" : ""}`),
          h("h2", { dir: "auto" }, queue.question(item)),
          queue.details(item, signal),
          following.length && h("div", h("h3.label", "Up next"), h("ul", following.map(coming))),
        ),
      ),
    );
  }

  const onKey = (event) => {
    const action = actions.find(({ key }) => key === event.key.toLowerCase());
    if (
      !action ||
      event.repeat ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      document.querySelector("dialog")
    )
      return;
    event.preventDefault();
    perform(action);
  };
  await refill();
  draw();
  document.addEventListener("keydown", onKey, { signal });
  const tab = ([name, { label }]) =>
    h(
      "a",
      {
        id: `tab-${name}`,
        href: route("review", { ...params, kind: name }),
        "aria-current": name === kind && "true",
      },
      label,
    );
  const lead = params.entity
    ? ["Of one entity. ", h("a", { href: route("review", { kind }) }, "Review all")]
    : "Your decisions outlive every rebuild.";
  return [
    heading(
      "Review",
      lead,
      h("nav.tabs", { "aria-label": "What to review" }, [...QUEUES].map(tab)),
    ),
    readOnlyNotice(caller),
    trouble,
    desk,
    bar,
  ];
}
