// A picture of an image's neighbours: aspects and entities on one side, images and objects on the other.
import { h, pathText, route, svg } from "./dom.js";
import { picture, placeOf, placeRoute, titleOf } from "./pictures.js";

const MOST_LINKS = 5;
const MOST_IMAGES = 3;
const MOST_OBJECTS = 3;
const ROW_PIXELS = 68;

/** Positions are percentages of the drawing. */
const spread = (index, total) => (100 * (index + 0.5)) / total;

export function neighbours(image, similar, instances, signal) {
  const edges = [];
  const nodes = [];
  const add = (kind, point, to, attributes, content) => {
    const style = { left: `${point.x}%`, top: `${point.y}%` };
    nodes.push(
      h(`${attributes.href ? "a" : "span"}.node.${kind}`, { style, ...attributes }, content),
    );
    for (const { x, y } of to) {
      const middle = (x + point.x) / 2;
      edges.push(
        svg("path", {
          class: kind,
          d: `M${x} ${y}C${middle} ${y} ${middle} ${point.y} ${point.x} ${point.y}`,
        }),
      );
    }
    return point;
  };
  const centre = add(
    "self",
    { x: 63, y: 50 },
    [],
    {},
    picture(image.id, "This picture", 160, signal),
  );

  const links = [...new Map(image.links.map((link) => [link.aspect_id, link])).values()]
    .slice(0, MOST_LINKS)
    .sort((a, b) => a.entity_id.localeCompare(b.entity_id));
  for (const [id, own] of Map.groupBy(links, (link) => link.entity_id)) {
    const points = own.map((link) => {
      const point = { x: 38, y: spread(links.indexOf(link), links.length) };
      return add(
        "aspect",
        point,
        [centre],
        { href: placeRoute(link), title: placeOf(link) },
        pathText(link.path.slice(-1)),
      );
    });
    const y = (points[0].y + points.at(-1).y) / 2;
    add("entity", { x: 12, y }, points, { href: route("entity", { id }) }, own[0].entity_name);
  }

  const categories = [...new Set(instances.map((instance) => instance.category))].slice(
    0,
    MOST_OBJECTS,
  );
  const others = [
    ...categories.map((name) => ["object", { href: route("search", { objects: name }) }, name]),
    ...similar
      .slice(0, MOST_IMAGES)
      .map((other) => [
        "like",
        { href: route("image", { id: other.id }), title: titleOf(other) },
        picture(other.id, titleOf(other), 160, signal),
      ]),
  ];
  others.forEach(([kind, ...rest], n) =>
    add(kind, { x: 88, y: spread(n, others.length) }, [centre], ...rest),
  );

  const legend = { entity: "Entity", aspect: "Aspect", object: "Object", like: "Similar picture" };
  return h(
    "figure.sheet",
    h(
      "div.neighbours",
      { style: { height: `${ROW_PIXELS * Math.max(links.length, others.length, 2)}px` } },
      svg(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        edges,
      ),
      nodes,
    ),
    h(
      "figcaption.row.legend",
      Object.entries(legend).map(([kind, name]) => h(`span.${kind}`, name)),
    ),
  );
}
