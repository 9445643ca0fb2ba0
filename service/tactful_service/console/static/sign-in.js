import { call, fail } from "./api.js";

document.getElementById("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const key = document.getElementById("key").value.trim();
  const wanted = new URLSearchParams(location.search).get("to") ?? "";
  const page = /^[a-z]*\?/.test(wanted) ? `./${wanted}` : "./"; // Never go to another site.
  call("POST", "console/session", undefined, { headers: { Authorization: `Bearer ${key}` } })
    .then(() => location.assign(page))
    .catch((error) => fail(/missing or wrong/.test(error.message) ? new Error("That key is wrong, or revoked.") : error));
});

// Until now the browser itself would have sent the form, to no route.
Object.assign(document.getElementById("key"), { disabled: false }).focus();

const waits = (name) => name.startsWith("acts ") && JSON.parse(sessionStorage[name]).batches.some((batch) => batch.unsent.length);
if (Object.keys(sessionStorage).some(waits)) fail(new Error("Some verdicts are not saved yet. They are sent once the same key signs in here."));
