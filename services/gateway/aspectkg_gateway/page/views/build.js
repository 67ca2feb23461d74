import { call, sleep } from "../api.js";
import { count, h, put, route } from "../dom.js";
import {
  dropTarget,
  empty,
  failure,
  fileButton,
  heading,
  loading,
  readOnlyNotice,
  tag,
} from "../parts.js";

const JOBS = 10;
const ACTIVE_SECONDS = 1;
const IDLE_SECONDS = 10;
const TONES = { done: "good", failed: "bad", interrupted: "warn", cancelled: "warn" };

const isActive = (job) => job.status === "queued" || job.status === "running";

function subject({ request }) {
  const { web, sources, entities, upload } = request;
  const names = [
    ...(web?.entities ?? []),
    ...(web?.types ?? []).map((type) => type.name),
    ...entities,
  ];
  names.push(...sources.map((source) => source.split("/").at(-1)));
  const listed =
    names.slice(0, 4).join(", ") + (names.length > 4 ? ` and ${names.length - 4} more` : "");
  return listed || (upload ? "An upload" : "The whole graph");
}

function jobItem(job, action) {
  const counts = Object.entries(job.counts).filter(([, number]) => number);
  const mayRetry = job.status !== "done" || job.problems.some((problem) => problem.retry);
  const flawed = job.status === "done" && !job.ok;
  return h(
    "li.sheet.stack.job",
    h(
      "div.row.spread",
      h(
        "div",
        h("h3", { dir: "auto" }, subject(job)),
        h(
          "p.muted",
          `${job.request.kind} · ${new Date(job.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`,
        ),
      ),
      h(
        "div.row",
        flawed ? tag("done, with failures", "warn") : tag(job.status, TONES[job.status]),
        isActive(job) ? action(job, "cancel", "Cancel") : mayRetry && action(job, "retry", "Retry"),
      ),
    ),
    isActive(job) && h("progress", { "aria-label": "Working" }),
    counts.length &&
      h(
        "p.row.counts",
        counts.map(([name, n]) =>
          h(
            "span",
            h("b", n.toLocaleString()),
            ` ${name}${name === "problem" && n > 1 ? "s" : ""}`,
          ),
        ),
      ),
    job.error && h("p.bad", job.error.message),
    job.problems.length &&
      h(
        "details",
        { open: flawed },
        h("summary", "What was left out"),
        h(
          "ul.places",
          job.problems.map((problem) =>
            h("li", h("b", problem.item), h("p.muted", problem.message)),
          ),
        ),
      ),
  );
}

export default async function build({ signal, caller }) {
  const list = h("div");
  const outcome = h("div.region");
  const outage = h("div.region");
  // A job's element is kept while the job is unchanged, and with it the focus and what is unfolded.
  let drawn = new Map();
  let active = false;
  let refreshedAt = 0;
  let asked = 0;

  async function refresh() {
    refreshedAt = Date.now();
    const turn = ++asked;
    const { jobs } = await call("jobs", { params: { limit: JOBS }, signal });
    if (turn < asked) return;
    active = jobs.some(isActive);
    const states = jobs.map((job) => JSON.stringify(job));
    if (list.firstChild && states.join() === [...drawn.keys()].join()) return;
    const focused = document.activeElement.id;
    drawn = new Map(
      states.map((state, n) => [state, drawn.get(state) ?? jobItem(jobs[n], action)]),
    );
    put(
      list,
      jobs.length
        ? h("ul.stack", [...drawn.values()])
        : empty("No jobs yet", "What you add appears here, with its progress."),
    );
    document.getElementById(focused)?.focus({ preventScroll: true });
  }

  async function poll() {
    while (!signal.aborted) {
      await sleep(ACTIVE_SECONDS);
      if (document.hidden || (!active && Date.now() - refreshedAt < 1000 * IDLE_SECONDS)) continue;
      try {
        await refresh();
        put(outage);
      } catch (error) {
        put(outage, failure(error));
        if (error.status === 401) return;
      }
    }
  }

  async function attempt(text, work) {
    put(outcome, loading(text));
    try {
      put(outcome, await work());
      await refresh();
    } catch (error) {
      put(outcome, failure(error));
    }
  }

  function action(job, verb, label) {
    const onclick = () =>
      attempt("Asking…", async () => void (await call(`jobs/${job.id}/${verb}`, { body: {} })));
    return h("button.small", { id: `job-${job.id}`, disabled: !caller.may_write, onclick }, label);
  }

  function addEntities(event) {
    event.preventDefault();
    const { titles, language, contact, searched } = event.target.elements;
    const entities = titles.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    const web = {
      entities,
      language: language.value,
      contact: contact.value.trim(),
      engines: searched.checked ? ["commons"] : [],
    };
    attempt("Starting…", async () => {
      if (!entities.length) throw new Error("Name at least one entity.");
      await call("jobs", { body: { kind: "build", web } });
      titles.value = "";
    });
  }

  const upload = (files) =>
    caller.may_write &&
    attempt(`Uploading ${count(files.length, "file")}…`, async () => {
      const failures = [];
      for (const file of files) {
        try {
          const { upload } = await call("uploads", { params: { name: file.name }, body: file });
          const sources = /\.zip$/i.test(file.name) ? [] : [file.name];
          await call("jobs", { body: { kind: "build", upload, sources } });
        } catch (error) {
          failures.push(failure(new Error(`${file.name}: ${error.message}`)));
        }
      }
      return failures;
    });

  await refresh();
  poll();
  const disabled = !caller.may_write;
  const fromTheWeb = h(
    "form.sheet",
    { onsubmit: addEntities },
    h(
      "fieldset.stack",
      { disabled },
      h("h2", "From Wikipedia"),
      h(
        "label.field",
        "Titles, URLs or Wikidata ids, one a line",
        h("textarea", { name: "titles", rows: 3, required: true, placeholder: "California" }),
      ),
      h(
        "div.filters",
        h(
          "label.field.wide",
          "Your email, for Wikimedia",
          h("input", {
            name: "contact",
            autocomplete: "email",
            placeholder: "unless the server has one",
          }),
        ),
        h(
          "label.field.short",
          "Language",
          h("input", { name: "language", value: "en", required: true }),
        ),
      ),
      h(
        "label.check",
        h("input", { type: "checkbox", name: "searched", checked: true }),
        "Also search Commons for each aspect",
      ),
      h("div", h("button.primary", "Add entities")),
    ),
  );
  const fromFiles = h(
    "section.sheet.stack.dropzone",
    h("h2", "From your files"),
    h(
      "p.muted",
      "Drop saved pages, records or dumps here. Put records and their pictures together in a .zip.",
    ),
    h("div", fileButton("Choose files…", { multiple: true, disabled }, upload)),
  );
  return [
    heading(
      "Build",
      "Add to the graph, and follow the work.",
      h("a", { href: route("entities") }, "See the entities"),
    ),
    readOnlyNotice(caller),
    h(
      "div.halves",
      h("div.stack", fromTheWeb, dropTarget(fromFiles, upload)),
      h("section.stack", h("h2", "Recent jobs"), outcome, outage, list),
    ),
  ];
}
