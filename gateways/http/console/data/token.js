// The bearer token. It is kept while the tab is open, and a new tab gets it from the others.

// The gateway's own sign-in page writes this key too.
const KEY = "pawl-token";

export const token = () => sessionStorage.getItem(KEY);

/** @param {string} text Characters that no header could carry are replaced, and then refused. */
export function keepToken(text) {
  sessionStorage.setItem(KEY, text.replace(/[^!-~]/g, "?"));
}

/**
 * Takes the token out of the address that `pawl ui` printed, or else asks this origin's other tabs.
 * @param {() => void} onReceived
 */
export function findToken(onReceived) {
  // The gateway does not unescape it either, and a token in base64 has plus signs.
  const given = /^\?token=([^&]*)/.exec(location.search)?.[1];
  if (given !== undefined) {
    keepToken(given);
    history.replaceState(null, "", location.pathname + location.hash);
  }
  const tabs = new BroadcastChannel(KEY);
  tabs.onmessage = ({ data }) => {
    if (data === "") {
      if (token()) tabs.postMessage(token());
    } else if (token() === null) {
      keepToken(data);
      onReceived();
    }
  };
  if (token() === null) tabs.postMessage("");
}
