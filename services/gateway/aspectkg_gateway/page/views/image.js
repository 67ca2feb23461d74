import { bytes, call } from "../api.js";
import { external, h, percent, route } from "../dom.js";
import { neighbours } from "../neighbours.js";
import { copyButton, empty, facts, later, licenceTag, tag, toast } from "../parts.js";
import { blobUrl, card, imagePath, picture, placeOf, placeRoute, titleOf } from "../pictures.js";

const SIMILAR = 8;
const MOST_BOXES = 100;
const ORIGINS = {
  article: "Placed by the article's editors",
  search: "Found by a search",
  model: "Assigned by the model",
  person: "Placed by a person",
};

function stage(image, objects, signal) {
  const boxes = objects.instances.slice(0, MOST_BOXES).map(({ box, category, confidence }) => {
    const style = {
      left: `${(100 * box.x) / objects.width}%`,
      top: `${(100 * box.y) / objects.height}%`,
      width: `${(100 * box.width) / objects.width}%`,
      height: `${(100 * box.height) / objects.height}%`,
    };
    return h("span.box", { style }, h("span", `${category} ${percent(confidence)}`));
  });
  const layer = h("div", boxes);
  const shape = {
    "--shape": image.width / image.height,
    "--pixels": `${Math.max(image.width, 320)}px`,
  };
  const toggle = h("input", {
    type: "checkbox",
    checked: true,
    onchange: () => (layer.hidden = !toggle.checked),
  });
  const categories = [...Map.groupBy(objects.instances, (instance) => instance.category)];
  return h(
    "div.stack",
    h(
      "div.stage",
      h("div.framed", { style: shape }, picture(image.id, titleOf(image), 1600, signal), layer),
    ),
    boxes.length
      ? h(
          "div.row",
          h("label.check", toggle, "Show objects"),
          categories.map(([name, all]) =>
            h("a.tag", { href: route("search", { objects: name }) }, `${name} × ${all.length}`),
          ),
        )
      : h(
          "p.muted",
          objects.source
            ? "No objects were found in it."
            : "It has not been looked at for objects.",
        ),
  );
}

async function download(image, signal) {
  // As a blob of its own type, a stored SVG could be opened as a page of this origin.
  const file = new Blob([await bytes(`${imagePath(image.id)}/content`, { signal })], {
    type: "application/octet-stream",
  });
  const extension = image.media_type.match(/\/(\w+)/)[1];
  h("a", {
    href: blobUrl(file, signal),
    download: `${image.id.slice(0, 12)}.${extension}`,
  }).click();
}

/** Sources can credit one file differently, and a filter by licence may have found it by this one. */
const ownCredit = (link, image) =>
  ["licence", "author", "attribution"].some((name) => link[name] !== image[name]) &&
  h(
    "p.row",
    "Credited differently here:",
    licenceTag(link.licence),
    h("span", { dir: "auto" }, link.attribution || link.author),
    link.source_url && external(link.source_url, "Source"),
  );

const place = (link, image) =>
  h(
    "li",
    h(
      "div.row.spread",
      h("a", { href: placeRoute(link), dir: "auto" }, placeOf(link)),
      tag(link.status === "accepted" ? "Accepted" : `Score ${link.score.toFixed(2)}`),
    ),
    h("p.muted", ORIGINS[link.origin], link.query && ` for “${link.query}”`),
    ownCredit(link, image),
  );

export default async function image({ params, signal }) {
  const found = await call(imagePath(params.id ?? "none"), { signal });
  const about = { image_id: found.id };
  const objects = await call("instances", { params: about, signal });
  const related = async () => {
    const { images } = await call("similar", { params: { ...about, limit: SIMILAR }, signal });
    return [
      h(
        "section.stack",
        h("h2", "Similar pictures"),
        images.length
          ? h(
              "ul.gallery.compact",
              images.map((other) => card(other, signal)),
            )
          : empty("Nothing to compare with", "The graph has no other picture."),
      ),
      h(
        "section.stack",
        h("h2", "In the graph"),
        neighbours(found, images, objects.instances, signal),
      ),
    ];
  };
  return [
    h(
      "div.viewer",
      stage(found, objects, signal),
      h(
        "div.stack",
        h("h1.modest", { dir: "auto" }, titleOf(found)),
        h(
          "p.row",
          licenceTag(found.licence),
          found.restrictions.map((name) => tag(`Restricted: ${name}`, "warn")),
        ),
        facts([
          ["Author", found.author],
          ["Date", found.date],
          ["Source", found.source_url && external(found.source_url)],
          ["Licence", found.licence_url && external(found.licence_url, found.licence)],
          ["File", `${found.width} × ${found.height}, ${found.media_type}`],
          ["Credit", found.credit],
        ]),
        h(
          "div.row",
          copyButton(found.credit),
          h(
            "button.small",
            { onclick: () => download(found, signal).catch((error) => toast(error.message)) },
            "Download",
          ),
        ),
        h("h2.label", "Aspects"),
        found.links.length
          ? h(
              "ul.places",
              found.links.map((link) => place(link, found)),
            )
          : h("p.notice", "A correction has hidden this picture."),
      ),
    ),
    found.links.length &&
      later(async () => h("div.viewer", await related()), "Finding similar pictures…"),
  ];
}
