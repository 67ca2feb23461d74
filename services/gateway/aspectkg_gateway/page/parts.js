// The states and small parts that every view shares.
import { h, put } from "./dom.js";

let toastTimer;

export function toast(message) {
  const element = document.querySelector("#toast");
  element.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 4000);
}

export const heading = (title, lead, ...beside) =>
  h("header.heading", h("div", h("h1", { dir: "auto" }, title), lead && h("p.lead", lead)), beside);

export const loading = (text = "Loading…") => h("p.state.loading", { role: "status" }, text);

export const empty = (title, text, ...actions) =>
  h("div.state", h("p.state-title", title), h("p.muted", text), actions);

export const failure = (error, retry) =>
  h(
    "div.state.failed",
    { role: "alert" },
    h("p.state-title", error.status === 404 ? "Not found" : "That didn't work"),
    h("p", error.message),
    retry && h("button", { type: "button", onclick: retry }, "Try again"),
  );

/** Stands for what `make` resolves to: first as loading, then as that or as its error. */
export function later(make, text) {
  const region = h("div.region");
  const run = () => {
    put(region, loading(text));
    make().then(
      (content) => put(region, content),
      (error) => put(region, failure(error, run)),
    );
  };
  run();
  return region;
}

/** A list that grows by a page at a time. `fetchPage(offset)` gives the API's page. */
export async function paged(list, fetchPage, field, show, nothing) {
  const page = await fetchPage(0);
  if (!page[field].length) return nothing;
  const foot = h("div.more");
  const add = ({ [field]: items, next_offset: offset }) => {
    const shown = items.map(show);
    list.append(...shown);
    const more = () => {
      put(foot, loading());
      fetchPage(offset).then(
        (next) => add(next)?.querySelector("a")?.focus(),
        (error) => put(foot, failure(error, more)),
      );
    };
    put(foot, offset !== null && h("button", { onclick: more }, "Show more"));
    return shown[0];
  };
  add(page);
  return [list, foot];
}

export const tag = (text, tone) => h(tone ? `span.tag.${tone}` : "span.tag", text);

export const licenceTag = (licence) =>
  licence === "unknown" ? tag("Licence unknown", "warn") : tag(licence);

/** Rows of a name and a value. A row with no value is left out. */
export const facts = (rows) =>
  h(
    "dl.facts",
    rows.map(([name, value]) => value && [h("dt", name), h("dd", { dir: "auto" }, value)]),
  );

/** A choice among counted names, the commonest first. */
export function facet(name, label, counts, chosen, onchange) {
  const options = Object.entries(counts).sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0]));
  if (chosen && !Object.hasOwn(counts, chosen)) options.push([chosen]);
  return h(
    "label.field",
    label,
    h(
      "select",
      { id: name, name, onchange },
      h("option", { value: "" }, "Any"),
      options.map(([value]) => h("option", { value, selected: value === chosen }, value)),
    ),
  );
}

export function copyButton(text) {
  const onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      toast("Credit copied");
    } catch {
      // There is no clipboard on plain HTTP beyond loopback.
      prompt("Copy the credit", text);
    }
  };
  return h("button.small", { type: "button", onclick }, "Copy credit");
}

export const readOnlyNotice = (caller) =>
  !caller.may_write &&
  h("p.notice", `The key “${caller.name}” may only read. Changes need a write key.`);

/** Calls `take` with the files that are dropped on an element. */
export function dropTarget(element, take) {
  element.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    element.classList.add("dropping");
  });
  element.addEventListener("dragleave", () => element.classList.remove("dropping"));
  element.addEventListener("drop", (event) => {
    element.classList.remove("dropping");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    take([...event.dataTransfer.files]);
  });
  return element;
}

export function fileButton(label, attributes, take) {
  const onchange = ({ target }) => {
    if (target.files.length) take([...target.files]);
    target.value = "";
  };
  return h("label.button", label, h("input.unseen", { type: "file", onchange, ...attributes }));
}
