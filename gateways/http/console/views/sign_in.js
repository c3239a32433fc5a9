// Asks for the token.

import { refreshAll } from "../data/feeds.js";
import { keepToken, token } from "../data/token.js";
import { h } from "../parts/dom.js";
import { logo } from "../parts/icons.js";
import { notice } from "../parts/widgets.js";

/** @param {any} event */
async function onsubmit(event) {
  event.preventDefault();
  keepToken(event.target.elements.token.value.trim().replace(/^.*[?]token=/, ""));
  // The answer sets the cookie that opens the console's files, which a reload will need.
  await fetch("./", { headers: { Authorization: `Bearer ${token()}` } }).catch(() => {});
  refreshAll();
}

export function signInView() {
  return h("main.sign-in", {}, h("form.card", { onsubmit },
    logo(),
    h("h1", {}, "Sign in to Pawl"),
    h("p.quiet", {}, "Paste the address that ", h("code", {}, "pawl ui"),
      " printed, or the contents of the gateway’s token file."),
    token() !== null && notice("bad", "The gateway does not accept that token."),
    h("label.field", {}, h("input", {
      name: "token", type: "password", placeholder: "Token", "aria-label": "Token",
      required: true, autofocus: true, autocomplete: "off",
    })),
    h("button.button.primary", {}, "Sign in")));
}
