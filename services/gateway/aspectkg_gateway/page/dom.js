// Elements are made here alone, so a string from the graph can only ever become text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style")
      Object.entries(value).forEach((rule) => element.style.setProperty(...rule));
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** Replaces an element's children. Lists are flattened, and what is falsy is left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** `h("p.note", { id: "a" }, "text")`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function query(params) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const route = (view, params = {}) => `#/${view}${query(params)}`;

/** A link to a web address from the graph. Anything else stays text. */
export function external(address, text = address) {
  if (!/^https?:\/\//i.test(address)) return h("span", text);
  return h("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, text);
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const pathText = (path) => path.join(" › ") || "The entity itself";
export const count = (n, one, many = `${one}s`) => `${n.toLocaleString()} ${n === 1 ? one : many}`;
