// This module works the rules page. Each change is saved at once, as a new version.
import { call, community, make, markField, refuse } from "./api.js";
import { asText, checkFirst, hideCheck, listOf } from "./rule-check.js";
import { fill, inWords, read, showUnderstood } from "./rule-form.js";
import { showTrial } from "./rule-trial.js";

const page = document.getElementById("rules").dataset;
const where = community.get("community");
const shown = JSON.parse(page.rules);
const editor = document.getElementById("editor");
const refusal = document.getElementById("refusal");
let editing; // the rule in the editor, unless that is a new one
let busy = false; // It stays set while the page reloads, so a double click counts once.

const canonical = (rule) => JSON.stringify(rule, (_, v) => (v?.constructor === Object ? Object.entries(v).sort() : v));

async function save(rules, done, replaces = Number(page.version)) {
  await call("PUT", "rules", { rules, replaces });
  await reload(done);
}

async function reload(done) {
  sessionStorage.done = done;
  location.assign(`rules?${community}`);
  await new Promise(() => {});
}

// The editor's rule goes among the newest rules, so that a colleague's other changes are kept.
async function withEdited(rule) {
  const { rules, version } = await call("GET", "rules");
  const place = editing ? rules.findIndex(({ name }) => name === editing.name) : rules.length;
  if (editing && canonical(rules[place]) !== canonical(editing)) {
    editing = rules[place];
    throw new Error("Meanwhile, somebody else has changed or deleted this rule. Do it again to use yours.");
  }
  rules[place] = rule;
  return { rules, version };
}

function open(rule) {
  editing = rule;
  hideCheck();
  fill(editor, rule ?? {});
  editor.querySelector("h2").textContent = rule ? "Edit the rule" : "A new rule";
  editor.hidden = false;
  editor.elements.name.focus();
}

const swapped = (a, b) => shown.with(a, shown[b]).with(b, shown[a]);
const actions = {
  new: () => open(),
  edit: (place) => open(shown[place]),
  cancel: () => (editor.hidden = document.getElementById("trial").hidden = hideCheck()),
  up: (place) => save(swapped(place, place - 1), "Moved."),
  down: (place) => save(swapped(place, place + 1), "Moved."),
  switch: (place) => save(shown.with(place, { ...shown[place], enabled: shown[place].enabled === false }), "Switched."),
  delete: (place) =>
    confirm(`Delete the rule “${shown[place].name}” from ${where}${shown[place].when.like ? `, and its ${shown[place].when.like.length} examples for good` : ""}?`) &&
    save(shown.toSpliced(place, 1), "Deleted."),
  async start(_, button) {
    await call("POST", "rules/starters", { starters: [button.textContent] });
    await reload("Added.");
  },
  async restore(_, { dataset: { version } }) {
    if (!confirm(`Replace the ${shown.length} rules of ${where} by version ${version}? Examples that it lacks are deleted for good.`)) return;
    await save((await call("GET", `rules?version=${version}`)).rules, "Restored.");
  },
  download() {
    const file = new Blob([JSON.stringify({ rules: shown }, null, 2)], { type: "application/json" });
    make("a", { href: URL.createObjectURL(file), download: "rules.json" }).click();
  },
  "try-all": () => showTrial(shown),
  async try() {
    const rule = { ...(await read(editor, editing)), enabled: true };
    rule.name ||= "This rule";
    await showTrial((await withEdited(rule)).rules, rule.name);
  },
};

async function attempt(work, inEditor = false) {
  if (busy) return;
  busy = true;
  if (refusal) refusal.hidden = true;
  for (const field of document.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
  try {
    await work();
  } catch (error) {
    if (inEditor && error.status !== 401) {
      Object.assign(refusal, { textContent: inWords(editor, error.message), hidden: false });
      const faulty = /rules\.\d+(?:\.when)?\.(\w+(?:\.(?:count|seconds|days))?)/.exec(error.message)?.[1];
      if (editor.elements[faulty]?.closest) markField(editor.elements[faulty], refusal);
    } else refuse(error);
  }
  busy = false;
}

document.addEventListener("click", ({ target, detail }) => {
  const place = Number(target.closest("article")?.dataset.place);
  if (target.dataset.does && detail < 2) attempt(() => actions[target.dataset.does](place, target), !!target.form);
});
editor?.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(async () => {
    const leftOut = [];
    const edited = await read(editor, editing, leftOut);
    // A colleague may save while the check is on the screen, so the rule is merged in again.
    async function saveEdited(chosen) {
      const rule = chosen.find(({ name }) => name === edited.name);
      if (!rule) throw new Error("That would leave the rule with no entry. Untick one, or cancel.");
      const { rules, version } = await withEdited(rule);
      await save(rules, "Saved.", version);
    }
    await checkFirst((await withEdited(edited)).rules, saveEdited, (work) => attempt(work, true), { leftOut });
  }, true);
});

let typing;
editor?.addEventListener("input", ({ target }) => {
  hideCheck(); // It was about the rule as it stood before.
  clearTimeout(typing);
  typing = setTimeout(() => showUnderstood(target, editing).catch(() => {}), 300); // Save names any fault.
});

const inBase64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result.split(",")[1] ?? ""), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });

// The rules of another tool's file are added below these, each under a name that is free.
async function add(file) {
  const found = await call("POST", "rules/read-file", { name: file.name, content: await inBase64(file) });
  const read = [make("p", { textContent: `The file was read as ${found.kind}. These rules will be added:` })];
  const same = (one, other) => canonical({ ...one, name: "" }) === canonical({ ...other, name: "" });
  const added = found.rules.filter((rule) => !shown.some((other) => same(rule, other)));
  if (!added.length) throw new Error("The rules of that file are here already.");
  for (const rule of added) {
    while (shown.some(({ name }) => name === rule.name)) rule.name += " (new)";
    const action = editor.querySelector(`option[value=${rule.then}]`).textContent.toLowerCase();
    const entries = ["words", "pattern", "domains", "authors"].flatMap((key) => rule.when[key] ?? []);
    const understood = make("div", { className: "understood" });
    understood.append(make("b", { textContent: rule.name }), `: ${action}`, listOf(entries, 30, asText));
    read.push(understood);
  }
  await checkFirst([...shown, ...added], (chosen) => save(chosen, chosen.length > shown.length ? "Added." : "Nothing was left to add."), attempt, { leftOut: found.left_out, read });
}

document.getElementById("file")?.addEventListener("change", ({ target }) =>
  attempt(async () => {
    const [file] = target.files;
    target.value = "";
    hideCheck();
    const content = await new Response(file).json().catch(() => null);
    const rules = content?.rules ?? content;
    if (!Array.isArray(rules) || typeof rules[0] === "string") {
      if (content?.constructor === Object) throw new Error("That is not a file of rules.");
      return add(file);
    }
    if (!shown.length || confirm(`Replace the ${shown.length} rules of ${where} by the file's ${rules.length}?`)) await save(rules, "Loaded.");
  }),
);
