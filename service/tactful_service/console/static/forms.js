// This module sends a form with data-call="METHOD path" as JSON, and then loads the page again.
import { ANSWER_MS, call, community, counted, make, markField, refuse, say } from "./api.js";
import { keepEdits } from "./edits.js";
import { finishKey, forgetSecrets, readCommunities } from "./keys.js";
import { forgetGiven } from "./outbox.js";

const where = community.get("community");

function value(field, earlier) {
  if ("ownAddress" in field.dataset) return new URL(".", location).href;
  if ("list" in field.dataset) {
    if (field.type === "checkbox") return [...(earlier ?? []), ...(field.checked ? [field.value] : [])];
    const lines = field.value.split("\n").map((line) => line.trim()).filter(Boolean);
    return lines.length ? lines : null;
  }
  if (field.type === "checkbox") return field.checked;
  if (field.value === "") return null;
  return field.type === "number" || "number" in field.dataset ? Number(field.value) : field.value;
}

function changed(field) {
  if (field.options) return !field.selectedOptions[0].defaultSelected;
  return field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

function read(form, submitter) {
  const body = {};
  for (const field of form.querySelectorAll("[name]")) {
    if (field.type === "submit" ? field !== submitter : "changes" in form.dataset && !changed(field)) continue;
    body[field.name] = value(field, body[field.name]);
  }
  if (body.label === "ok") delete body.category;
  return body;
}

function some(counts) {
  const each = Object.entries(counts ?? {}).map(([name, count]) => `${count} in ${name}`);
  return each.slice(0, 10).join(", ") + (each.length > 10 ? " and more" : "");
}

// Fill in {comments} and {community} from what a call, or its dry run, has answered.
function filled(text, answer) {
  const places = answer?.communities ? `all of your communities (${some(answer.communities) || "none"})` : `“${where}”`;
  const words = { "{comments}": counted(answer?.decisions ?? 0, "comment"), "{community}": places };
  return text.replace(/\{comments\}|\{community\}/g, (name) => words[name]);
}

async function agreesToRetention(days) {
  const { texts, shorter } = await call("GET", `retention?days=${days}`);
  return !shorter || confirm(`Delete the texts of ${counted(texts, "comment")} in “${where}” for good, and others as they age?`);
}

async function agreesToReplace({ defaultValue: loaded }) {
  const { guidelines } = await call("GET", "controls");
  const plain = (text) => (text ?? "").replaceAll("\r", "").trim();
  return plain(guidelines) === plain(loaded) || confirm(`Meanwhile, somebody has changed the guidelines to:\n\n${plain(guidelines).slice(0, 1000)}\n\nReplace those by yours?`);
}

const wrong = (field, message) => Object.assign(new Error(), { errors: [{ field, message }] });

// Return whether the page is being left.
async function send(form, submitter) {
  const isAside = !!submitter?.dataset.call; // Such a button sends the form elsewhere, and the page stays.
  const { ask, done, then, ifNone } = (isAside ? submitter : form).dataset;
  let [method, path] = (isAside ? submitter : form).dataset.call.split(" ");
  let trial;
  const body = read(form, submitter);
  if ("deletes" in form.dataset) {
    if (body.name.trim() !== where.trim()) throw wrong("name", `Type “${where}”.`);
    path += `/${encodeURIComponent(where)}`;
    trial = await call(method, `${path}?dry_run=true`);
  } else if ("dryRun" in form.dataset) trial = await call(method, path, { ...body, dry_run: true });
  const left = trial?.not_covered ? `\n\nThis leaves ${some(trial.not_covered)}.` : "";
  if (ifNone && !trial.decisions && !trial.reports) throw new Error(filled(ifNone, trial) + left);
  if (ask && !confirm(filled(ask, trial) + left)) return false;
  if (typeof body.retention_days === "number" && !(await agreesToRetention(body.retention_days))) return false;
  if ("guidelines" in body && !(await agreesToReplace(form.elements.guidelines))) return false;
  if (form.querySelector("[data-communities]") && !(await readCommunities(body))) return false;
  const signal = path.startsWith("verdicts") ? AbortSignal.timeout(ANSWER_MS) : null;
  const answer = await call(method, path, method === "DELETE" ? undefined : body, { signal });
  if (isAside) return say(done) && false;
  for (const box of form.querySelectorAll("[data-also]:checked")) await call(...box.dataset.also.split(" "));
  if ("makesKey" in form.dataset) await finishKey(answer);
  if ("signsOut" in form.dataset) [forgetGiven, forgetSecrets].forEach((forget) => forget());
  const kept = keepEdits(form) ? " Your other changes on this page are not saved yet." : "";
  if (done || kept) sessionStorage.done = filled(done ?? "", answer) + kept;
  if ("deletes" in form.dataset) location.assign(then);
  else if (then) location.assign(`${then}?${path === "communities" ? new URLSearchParams({ community: answer.name }) : community}`);
  else location.reload();
  return true;
}

function showFaults(form, error) {
  const fields = (error.errors ?? []).map(({ field, message }) => [form.querySelector(`[name="${CSS.escape(field.split(".")[0])}"]`), message]);
  const shown = fields.filter(([field]) => field?.closest("label"));
  if (!shown.length) return refuse(error.errors ? new Error(`Not saved. ${error.errors[0].message}`) : error);
  for (const [place, [field, message]] of [...shown.entries()].reverse()) {
    const note = make("small", { id: `fault-${place}`, className: "error", textContent: message });
    field.closest("label").after(note);
    markField(field, note);
  }
  say(`Not saved. ${shown[0][1]}`, true);
}

let busy = false; // It stays set while the page is left, so that nothing is sent twice.

for (const form of document.querySelectorAll("form[data-call]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    for (const note of document.querySelectorAll(".error")) note.remove();
    for (const field of document.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
    const slow = setInterval(() => say("Still working…"), 1500);
    busy = await send(form, event.submitter).catch((error) => showFaults(form, error) && false);
    clearInterval(slow);
  });
  // The second click of a double click may land on the page that the first has loaded.
  form.addEventListener("click", (event) => event.detail > 1 && event.target.matches("button") && event.preventDefault());
}
addEventListener("pageshow", (event) => event.persisted && location.reload());
if (sessionStorage.done) say(sessionStorage.done);
if (sessionStorage.refused) say(sessionStorage.refused, true);
for (const name of ["done", "refused"]) sessionStorage.removeItem(name);
