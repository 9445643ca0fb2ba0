// This module works the rules page. Each change is saved at once, as a new version.
import * as draft from "./rule-draft.js";
import { call, community, counted, make, markField, refuse } from "./api.js";
import { asText, checkFirst, hideCheck, listOf } from "./rule-check.js";
import { describeField, fill, inWords, read, showUnderstood } from "./rule-form.js";
import { showTrial } from "./rule-trial.js";

const page = document.getElementById("rules").dataset;
const where = community.get("community");
const shown = JSON.parse(page.rules);
const editor = document.getElementById("editor");
const refusal = document.getElementById("refusal");
let editing; // the rule in the editor, unless that is a new one
let clash; // the colleague's change that has been shown
let busy = false; // It stays set while the page reloads, so a double click counts once.

const canonical = (rule) => JSON.stringify(rule, (_, v) => (v?.constructor === Object ? Object.entries(v).sort() : v));

// With `keep_examples`, the change can be taken back whole.
async function save(rules, done, more = {}) {
  await call("PUT", "rules", { rules, replaces: Number(page.version), ...more });
  await reload(done);
}

async function reload(done) {
  sessionStorage.done = done;
  location.assign(`rules?${community}`);
  await new Promise(() => {});
}

// Say who has changed a rule since this page was loaded, and in what.
async function describeChange(before, now) {
  const { versions } = await call("GET", "rules/versions");
  const { changed_by: key } = versions.find(({ summary }) => summary.includes(`“${before.name}”`)) ?? versions[0];
  const who = JSON.parse(page.keyNames)[key] ?? "somebody else";
  if (!now) return `Meanwhile, ${who} has deleted or renamed this rule.`;
  const [old, fresh] = [before, now].map(({ when, ...rest }) => ({ ...when, ...rest }));
  const changed = Object.keys({ ...old, ...fresh }).filter((key) => canonical(old[key]) !== canonical(fresh[key]));
  return `Meanwhile, ${who} has changed this rule. ${changed.map((key) => describeField(editor, key, fresh[key])).join(" ")}`;
}

// The editor's rule goes among the newest rules, so that a colleague's other changes are kept.
// It takes the place of their change to the same rule only if that is confirmed.
async function withEdited(rule, isTrial = false) {
  const { rules, version } = await call("GET", "rules");
  const place = editing ? rules.findIndex(({ name }) => name === editing.name) : -1;
  if (editing && !isTrial && canonical(rules[place]) !== canonical(editing)) {
    const change = await describeChange(editing, rules[place]);
    const wasShown = clash === change;
    clash = change;
    if (!wasShown || !confirm(`${change}\n\nReplace that by your version?`)) throw new Error(`${change} Yours is not saved. Cancel keeps theirs.`);
    editing = rules[place];
  }
  if (place < 0) rules.push(rule);
  else rules[place] = isTrial ? rule : { ...rule, enabled: rules[place].enabled ?? true }; // The editor has no switch.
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

function openAnother(rule) {
  if (draft.kept() && !confirm("The rule in the editor is not saved. Discard it?")) return editor.scrollIntoView();
  draft.forget();
  open(rule);
}

const swapped = (a, b) => shown.with(a, shown[b]).with(b, shown[a]);
const actions = {
  new: () => openAnother(),
  edit: (place) => openAnother(shown[place]),
  cancel() {
    draft.forget();
    editor.hidden = document.getElementById("trial").hidden = hideCheck();
  },
  up: (place) => save(swapped(place, place - 1), "Moved."),
  down: (place) => save(swapped(place, place + 1), "Moved."),
  switch: (place) => save(shown.with(place, { ...shown[place], enabled: shown[place].enabled === false }), "Switched."),
  delete: (place) =>
    confirm(`Delete the rule “${shown[place].name}” from ${where}${shown[place].when.like ? `, and its ${counted(shown[place].when.like.length, "example")} for good` : ""}?`) &&
    save(shown.toSpliced(place, 1), "Deleted."),
  async start(_, button) {
    await call("POST", "rules/starters", { starters: [button.textContent] });
    await reload("Added.");
  },
  async restore(_, { dataset: { version } }) {
    const { rules } = await call("GET", `rules?version=${version}`);
    const emptied = rules.filter(({ when }) => when.like?.length === 0).map(({ name }) => `“${name}”`);
    const lost = emptied.length ? ` The examples of ${emptied.join(" and ")} were deleted, so that stays switched off.` : "";
    if (!confirm(`Replace the ${counted(shown.length, "rule")} of ${where} by version ${version}?${lost}`)) return;
    await save(rules, `${lost ? "Restored in part." : "Restored."}${lost}`, { keep_examples: true });
  },
  download() {
    const file = new Blob([JSON.stringify({ rules: shown }, null, 2)], { type: "application/json" });
    make("a", { href: URL.createObjectURL(file), download: "rules.json" }).click();
  },
  "try-all": () => showTrial(shown),
  async try() {
    const rule = { ...(await read(editor, editing)), enabled: true };
    rule.name ||= "This rule";
    await showTrial((await withEdited(rule, true)).rules, rule.name);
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
    } else refuse(error.errors ? Object.assign(new Error(inWords(editor, error.message)), { status: error.status }) : error);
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
      await call("PUT", "rules", { rules, replaces: version });
      draft.forget();
      await reload("Saved.");
    }
    await checkFirst((await withEdited(edited)).rules, saveEdited, (work) => attempt(work, true), { leftOut });
  }, true);
});

let typing;
editor?.addEventListener("input", ({ target }) => {
  draft.keep(editor, editing);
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
    if (!content && /\.json$/i.test(file.name)) throw new Error("That file is damaged: it is not valid JSON.");
    const rules = content?.rules ?? content;
    if (!Array.isArray(rules) || typeof rules[0] === "string") {
      if (content?.constructor === Object) throw new Error("That is not a file of rules.");
      return add(file);
    }
    if (!rules.every((rule) => rule?.name && rule.when && rule.then)) throw new Error("That is not a file of rules: each needs a name, conditions and an action.");
    if (!shown.length || confirm(`Replace the ${counted(shown.length, "rule")} of ${where} by the file's ${rules.length}? You can go back afterwards.`)) await save(rules, "Loaded.", { keep_examples: true });
  }),
);

const unsaved = editor?.hidden && draft.kept();
if (unsaved) {
  open(unsaved.editing);
  draft.restore(editor, unsaved);
  editor.querySelector("h2").append(": not saved yet");
}
