// Asking for an API key.
import { call, storeKey, storedKey } from "./api.js";
import { h } from "./dom.js";

/** `done` is called once a key is accepted or forgotten. */
export function askForKey(done) {
  if (document.querySelector("#key-dialog")) return;
  // A header can hold nothing but printable ASCII.
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const remember = h("input", { type: "checkbox" });
  const refusal = h("p.bad", { role: "alert" });
  const finish = (key) => {
    storeKey(key, remember.checked);
    dialog.remove();
    done();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    const key = input.value.trim();
    call("caller", { key }).then(
      () => finish(key),
      (error) => (refusal.textContent = error.message),
    );
  };
  const dialog = h(
    "dialog",
    { id: "key-dialog", "aria-labelledby": "key-title", onclose: () => dialog.remove() },
    h(
      "form.stack",
      { onsubmit },
      h("h2", { id: "key-title" }, "This server needs a key"),
      h("p.muted", "Its operator makes one with ", h("code", "aspectkg keys add"), "."),
      h("label.field", "API key", input),
      h("label.check", remember, "Remember it on this device"),
      refusal,
      h(
        "div.row",
        h("button.primary", "Use this key"),
        h("button", { type: "button", onclick: () => dialog.close() }, "Close"),
        storedKey() &&
          h("button", { type: "button", onclick: () => finish(null) }, "Forget my key"),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
