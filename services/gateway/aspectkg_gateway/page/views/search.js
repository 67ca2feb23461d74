import { finder } from "../finder.js";
import { heading } from "../parts.js";

export default async function search(view) {
  return [heading("Search", "Every picture in the graph, by what it shows."), await finder(view)];
}
