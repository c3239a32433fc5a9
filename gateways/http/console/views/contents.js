// A file's contents as text, JSON or hex.

import { bytesOf, isJson } from "../data/contents.js";
import { here, option } from "../parts/address.js";
import { memo } from "../parts/dom.js";
import { asHex, asJson, asText, steps } from "../parts/listing.js";
import { empty } from "../parts/states.js";
import { card, choices } from "../parts/widgets.js";
import { editButton } from "./editor.js";

/**
 * The forms that the contents can take, the likeliest first.
 * @param {Stat} file
 */
function formsOf({ value }) {
  if (value === undefined) return ["Hex"];
  if (!isJson(value)) return ["Text", "Hex"];
  return /^\s*[{[]/.test(value) ? ["JSON", "Text", "Hex"] : ["Text", "JSON", "Hex"];
}

/**
 * @param {Stat} file
 * @param {string} form
 */
function body(file, form) {
  if (file.length === 0) return empty("file", "This file is empty");
  if (form === "Hex") return asHex(bytesOf(file));
  return (form === "JSON" ? asJson : asText)(file.value ?? "");
}

/** @param {Stat} file */
export function contentsCard(file) {
  return memo(file, `${steps()} ${here({})}`, () => {
    const forms = formsOf(file);
    const form = forms.find((each) => each.toLowerCase() === option("as")) ?? forms[0];
    return card("Contents", [
      forms.length === 1 ? "not UTF-8, so shown as hex" :
        choices("Show as", forms.map((it) => [it, here({ as: it.toLowerCase() }), it === form])),
      editButton(file.path, file),
    ], body(file, form));
  });
}
