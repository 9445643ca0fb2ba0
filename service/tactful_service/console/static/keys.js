// This module finishes the making of a key. Its secret stays on the page until it is dismissed.
import { call, make } from "./api.js";

const storeOf = (key = document.body.dataset.key) => `secrets ${key}`;
const stored = (key) => JSON.parse(sessionStorage.getItem(storeOf(key)) ?? "[]");

function show(secrets) {
  const banners = secrets.map(({ name, secret }) => {
    const dismiss = make("button", { textContent: "I have copied it" });
    dismiss.onclick = ({ detail }) => {
      if (detail > 1 || performance.now() < 700) return; // That was the rest of a double click.
      sessionStorage.setItem(storeOf(), JSON.stringify(stored().filter((each) => each.secret !== secret)));
      show(stored());
    };
    const banner = make("p", { className: "banner secret" });
    banner.append(`Copy the key “${name}” now, since it is not shown again: `, make("code", { textContent: secret }), " ", dismiss);
    return banner;
  });
  document.getElementById("secrets")?.replaceChildren(...banners);
  if (banners.length) banners[0].scrollIntoView({ block: "nearest" });
}

// The first key locks the service, so its maker is signed in with it.
export async function finishKey({ id, name, secret }, isFirst = document.body.dataset.key === "local") {
  const secrets = [...stored(), { name, secret }];
  sessionStorage.setItem(storeOf(isFirst ? id : undefined), JSON.stringify(secrets));
  show(secrets);
  history.scrollRestoration = "manual";
  if (isFirst) await call("POST", "console/session", undefined, { headers: { Authorization: `Bearer ${secret}` } });
}

export const forgetSecrets = () => sessionStorage.removeItem(storeOf());

// Split each line at its commas, unless a community has that very name. Return whether to go on.
export async function readCommunities(body) {
  if (!body.communities) return true;
  const known = new Set((await call("GET", "communities")).communities);
  const parts = (line) => (known.has(line) ? line : line.split(/[,;]/).map((name) => name.trim()));
  body.communities = body.communities.flatMap(parts).filter(Boolean);
  const unknown = body.communities.filter((name) => !known.has(name));
  return !unknown.length || confirm(`There is no community “${unknown.join("” or “")}” yet. Make the key all the same?`);
}

show(stored());
