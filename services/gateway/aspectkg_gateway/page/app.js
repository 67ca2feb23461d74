// Shows the view that the URL's fragment names.
import { call, events } from "./api.js";
import { h, put } from "./dom.js";
import { askForKey } from "./key.js";
import { empty, failure, heading, loading, toast } from "./parts.js";
import build from "./views/build.js";
import entities from "./views/entities.js";
import entity from "./views/entity.js";
import illustrate from "./views/illustrate.js";
import image from "./views/image.js";
import review from "./views/review.js";
import search from "./views/search.js";

const VIEWS = new Map(
  Object.entries({ illustrate, entities, entity, search, image, review, build }),
);
const main = document.querySelector("#view");
const keyButton = document.querySelector("#key");
let shown = {};
let caller;

const unknown = () => [
  heading("No such page"),
  empty(
    "Nothing is at this address",
    "It may be mistyped.",
    h("a.button", { href: "#/" }, "Go to the start"),
  ),
];

function go(hash) {
  if (hash !== location.hash) history.pushState(null, "", hash);
  show();
}

function markSection(name) {
  const section = `#/${name === "entity" ? "entities" : name}`;
  for (const link of document.querySelectorAll("#sections a")) {
    link.ariaCurrent = link.hash === section ? "page" : null;
  }
}

async function identify(signal) {
  caller ??= await call("caller", { signal });
  keyButton.hidden = !caller.name;
  keyButton.textContent = `Key: ${caller.name}${caller.may_write ? "" : " (read only)"}`;
}

async function show() {
  const [, named, search] = location.hash.match(/^#?\/?([^?]*)(.*)$/s);
  const name = named || "illustrate";
  const params = Object.fromEntries(new URLSearchParams(search));
  const previous = shown;
  previous.controller?.abort();
  shown = { name, id: params.id, controller: new AbortController() };
  const { signal } = shown.controller;
  // Within one view, the old content stays until the new is ready, and the focus keeps its place.
  const stays = previous.name === name && previous.id === params.id;
  const focused = document.activeElement.id;
  markSection(name);
  if (!stays) put(main, loading());
  main.ariaBusy = "true";
  let content;
  try {
    await identify(signal);
    content = await (VIEWS.get(name) ?? unknown)({ name, params, signal, caller, go });
  } catch (error) {
    content =
      error.status === 401
        ? [
            heading("A key is needed"),
            empty(
              "This graph is private",
              "Enter an API key to see it.",
              h("button.primary", { onclick: ask }, "Enter a key"),
            ),
          ]
        : [heading("This can't be shown"), failure(error, show)];
  }
  if (signal.aborted) return;
  put(main, content).ariaBusy = null;
  document.title = `${main.querySelector("h1").textContent} · AspectKG`;
  if (!stays) scrollTo(0, 0);
  if (previous.name) main.focus({ preventScroll: true });
  if (stays) document.getElementById(focused)?.focus({ preventScroll: true });
}

function ask() {
  askForKey(() => {
    caller = null;
    keyButton.hidden = true;
    show();
  });
}

events.addEventListener("unauthenticated", ask);
events.addEventListener("overloaded", () => toast("The server is busy. Trying again…"));
keyButton.addEventListener("click", ask);
document.querySelector("#skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", show);
show();
