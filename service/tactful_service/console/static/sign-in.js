import { bearer, call, fail } from "./api.js";

async function signIn() {
  const headers = bearer(document.getElementById("key").value.trim());
  const wanted = new URLSearchParams(location.search).get("to") ?? "";
  await call("POST", "console/session", undefined, { headers });
  location.assign(/^[a-z]*\?/.test(wanted) ? `./${wanted}` : "./"); // Never go to another site.
}

document.getElementById("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn().catch((error) => fail(/missing or wrong/.test(error.message) ? new Error("That key is wrong, or revoked.") : error));
});

// Until now the browser itself would have sent the form, to no route.
Object.assign(document.getElementById("key"), { disabled: false }).focus();

const waits = (name) => name.startsWith("acts ") && JSON.parse(sessionStorage[name]).batches.some((batch) => batch.unsent.length);
if (Object.keys(sessionStorage).some(waits)) fail(new Error("Some verdicts are not saved yet. They are sent once the same key signs in here."));
