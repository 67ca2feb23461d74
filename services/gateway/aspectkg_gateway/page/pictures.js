// Pictures and galleries. An <img> can't send a key, so its bytes are fetched and shown as a blob.
import { bytes } from "./api.js";
import { h, pathText, route } from "./dom.js";
import { copyButton, licenceTag } from "./parts.js";

export function blobUrl(blob, signal) {
  const url = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}

export const imagePath = (id) => `images/${encodeURIComponent(id)}`;

/** A thumbnail, fetched when it comes near the screen. It is always a JPEG, so never active. */
export function picture(id, alt, size, signal) {
  const frame = h("span.picture", { role: alt ? "img" : null, "aria-label": alt || null });
  const observer = new IntersectionObserver(
    async (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      try {
        const blob = await bytes(`${imagePath(id)}/thumbnail`, { params: { size }, signal });
        frame.append(h("img", { src: blobUrl(blob, signal), alt: "", draggable: "false" }));
      } catch (error) {
        if (!signal.aborted)
          frame.append(h("span.missing", { title: error.message }, "No preview"));
      }
    },
    { rootMargin: "600px" },
  );
  observer.observe(frame);
  signal.addEventListener("abort", () => observer.disconnect());
  return frame;
}

export const titleOf = (image) => image.caption || "Untitled picture";

export const placeOf = (link) => pathText([link.entity_name, ...link.path]);

export const placeRoute = (link) =>
  route("entity", { id: link.entity_id, aspect: link.path.length ? link.aspect_id : null });

/** A gallery's item, as wide as its shape asks. */
export function card(image, signal, { note, credit = false } = {}) {
  const shape = Math.min(Math.max(image.width / image.height, 0.8), 2);
  return h(
    "li.card",
    { style: { "--shape": shape } },
    h(
      "a",
      { href: route("image", { id: image.id }) },
      picture(image.id, "", 640, signal),
      h("span.caption", { dir: "auto" }, titleOf(image)),
    ),
    credit
      ? [
          h("p.credit", image.credit),
          h("div.row", copyButton(image.credit), licenceTag(image.licence)),
        ]
      : h(
          "p.meta",
          h("span", note ?? image.links.slice(0, 1).map(placeOf)),
          licenceTag(image.licence),
        ),
  );
}
