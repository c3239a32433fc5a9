// An edit of a file. It is saved only over the revision that it is based on.

import { ask, failureOf, unless } from "./api.js";
import { bytesOf, hexRows, parseHex } from "./contents.js";
import { write } from "./nodes.js";

/**
 * A text area turns every line ending into a line feed. That can be undone if they were all alike.
 * Other files are edited as hex, so that no byte changes unasked.
 * @param {import("./contents.js").Contents} contents
 */
function formOf({ value = "", value_base64: base64 }) {
  if (base64 !== undefined) return "hex";
  if (!value.includes("\r")) return "text";
  return /[\r\n]/.test(value.replaceAll("\r\n", "")) ? "hex" : "crlf";
}

export class Draft {
  /**
   * @param {string} path
   * @param {Stat | undefined} file
   */
  constructor(path, file) {
    this.path = path;
    /** Zero for a file that is absent. */
    this.revision = file?.revision ?? 0n;
    this.form = formOf(file ?? {});
    this.original = this.form === "hex"
      ? hexRows(bytesOf(file ?? {})).join("\n")
      : (file?.value ?? "").replaceAll("\r\n", "\n");
    this.text = this.original;
    /** @type {{theirs: Stat | null} | undefined} What a save met; null is a deletion. */
    this.conflict = undefined;
    this.problem = "";
    this.isSaving = false;
  }

  /** @returns {import("./contents.js").Contents | null} Null if the hex is malformed. */
  contents() {
    if (this.form === "text") return { value: this.text };
    if (this.form === "crlf") return { value: this.text.replaceAll("\n", "\r\n") };
    const bytes = parseHex(this.text);
    if (bytes === null) return null;
    return { value_base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
  }

  /**
   * Returns whether it was saved. If not, `conflict` or `problem` says why.
   * @param {bigint} revision
   */
  async saveOver(revision) {
    const contents = this.contents();
    this.problem = contents ? "" : "write each byte as two hex digits";
    if (!contents) return false;
    this.isSaving = true;
    try {
      if (await unless(write(this.path, bytesOf(contents), revision), 412)) return true;
      this.conflict = { theirs: await unless(ask(`nodes${this.path}`, {}, {}), 404) };
    } catch (thrown) {
      const { status, message } = failureOf(thrown);
      const doubt = "; it may have been saved, and saving again cannot overwrite anything";
      this.problem = message + ([0, 502, 504].includes(status) ? doubt : "");
    } finally {
      this.isSaving = false;
    }
    return false;
  }
}
