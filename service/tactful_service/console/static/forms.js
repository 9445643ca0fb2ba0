// This module sends a form with data-call="METHOD path" as JSON, and then reloads the page.
import { call, community, refuse, say } from "./api.js";

function value(field, earlier) {
  if ("list" in field.dataset) {
    if (field.type === "checkbox") return [...(earlier ?? []), ...(field.checked ? [field.value] : [])];
    const lines = field.value.split("\n").map((line) => line.trim()).filter(Boolean);
    return lines.length ? lines : null;
  }
  if (field.type === "checkbox") return field.checked;
  if (field.value === "") return null;
  return field.type === "number" ? Number(field.value) : field.value;
}

const changed = (field) =>
  field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;

function elsewhere(trial) {
  const left = Object.entries(trial?.not_covered ?? {}).map(([name, count]) => `${count} in ${name}`);
  return left.length ? `\n\nThis leaves ${left.slice(0, 10).join(", ")}${left.length > 10 ? " and more" : ""}.` : "";
}

async function send(form, submitter) {
  const { ask, done, then, shows } = form.dataset;
  const [method, path] = form.dataset.call.split(" ");
  const body = {};
  for (const field of form.querySelectorAll("[name]")) {
    if (field.type === "submit" ? field !== submitter : "changes" in form.dataset && !changed(field)) continue;
    body[field.name] = value(field, body[field.name]);
  }
  const trial = "dryRun" in form.dataset ? await call(method, path, { ...body, dry_run: true }) : null;
  if (ask && !confirm(ask.replace("#", trial?.decisions) + elsewhere(trial))) return;
  if (typeof body.retention_days === "number" && !confirm("Delete the older texts for good?")) return;
  const answer = await call(method, path, method === "DELETE" ? undefined : body);
  if (shows) {
    const place = document.getElementById(shows);
    place.querySelector("code").textContent = answer[shows];
    place.hidden = false;
    place.scrollIntoView();
    return;
  }
  if (done) sessionStorage.done = done.replace("#", answer.decisions);
  if (then) location.assign(`${then}?${community}`);
  else location.reload();
}

for (const form of document.querySelectorAll("form[data-call]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    event.submitter.disabled = true;
    send(form, event.submitter).catch(refuse).finally(() => (event.submitter.disabled = false));
  });
}
document.querySelector("[data-submits]")?.addEventListener("change", (event) => event.target.form.submit());
if (sessionStorage.done) say(sessionStorage.done);
if (sessionStorage.refused) say(sessionStorage.refused, true);
for (const name of ["done", "refused"]) sessionStorage.removeItem(name);
