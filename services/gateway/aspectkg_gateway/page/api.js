// The public API, with the key in a header, and patience for 429.
import { query } from "./dom.js";

const KEY = "aspectkg-key";
const RETRIES = 6;
const FRESH_SECONDS = 30;

export class ApiError extends Error {
  constructor({ code, message }, status = 0) {
    super(message);
    Object.assign(this, { code, status });
  }
}

/** Emits `unauthenticated` and `overloaded`. */
export const events = new EventTarget();

export const storedKey = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export function storeKey(key, remember = false) {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  if (key) (remember ? localStorage : sessionStorage).setItem(KEY, key);
}

export const sleep = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));

async function send(path, { params = {}, body, signal, key = storedKey() } = {}) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const options = { method: body ? "POST" : "GET", headers, body, signal };
  for (let attempt = 0; ; attempt++) {
    const response = await fetch(`v1/${path}${query(params)}`, options).catch(() => {
      signal?.throwIfAborted();
      throw new ApiError({ code: "outage", message: "The server can't be reached." });
    });
    if (response.ok) return response;
    if (response.status === 429 && attempt < RETRIES) {
      events.dispatchEvent(new Event("overloaded"));
      // At random, so that a gallery's pictures don't all come back at once.
      await sleep(
        (Number(response.headers.get("Retry-After")) || 1) * (1 + attempt * Math.random()),
      );
      continue;
    }
    if (response.status === 401) events.dispatchEvent(new Event("unauthenticated"));
    // A proxy's error page is not JSON.
    const { error } = await response.json().catch(() => ({}));
    throw new ApiError(
      error ?? { message: `The server answered ${response.status}.` },
      response.status,
    );
  }
}

/** A GET or, with a `body`, a POST. */
export const call = async (path, options) => (await send(path, options)).json();
export const bytes = async (path, options) => (await send(path, options)).blob();

const kept = new Map();

/** For counts over the whole graph, which each change of a filter would otherwise ask for again. */
export async function recent(path, signal) {
  if (!(kept.get(path)?.until > Date.now())) {
    kept.set(path, {
      answer: await call(path, { signal }),
      until: Date.now() + 1000 * FRESH_SECONDS,
    });
  }
  return kept.get(path).answer;
}
