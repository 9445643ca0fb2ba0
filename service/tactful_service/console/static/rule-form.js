// This module turns a rule into the editor's fields, and back.
import { call, make } from "./api.js";
import { asText, listOf } from "./rule-check.js";

const PASTED = ["words", "domains"]; // The service splits these.
const CODES = ["languages", "not_languages"];
const LISTS = [...PASTED, ...CODES, "pattern", "authors", "like", "unlike"];
const TICKED = ["has", "roles", "parts"];
const NUMBERS = ["approved_under", "approved_at_least", "account_days_under", "mentions_over"];
const COUNTS = { posts_over: ["count", "seconds"], copies_over: ["count", "seconds"], removed_at_least: ["count", "days"] };
const inUtc = (time) => new Date(/(Z|[+-]\d\d:?\d\d)$/i.test(time) || !/\d[T ]\d/i.test(time) ? time : `${time}Z`);
const asLines = (items) => [items ?? []].flat().map((item) => item.replace(/\s*[\r\n]\s*/g, " ")).join("\n");
const all = (form, selector) => [...form.querySelectorAll(selector)];

export function fill(form, { name = "", when = {}, then = "review", urgent = false, until }) {
  const fields = form.elements;
  fields.name.value = name;
  fields.then.value = then;
  fields.urgent.checked = urgent;
  for (const key of LISTS) fields[key].value = asLines(when[key]);
  for (const shown of all(form, "[data-understood]")) shown.replaceChildren();
  for (const key of NUMBERS) fields[key].value = when[key] ?? "";
  for (const [key, names] of Object.entries(COUNTS)) for (const name of names) fields[`${key}.${name}`].value = when[key]?.[name] ?? "";
  fields.until.value = until ? inUtc(until).toJSON()?.slice(0, 19) : "";
  for (const key of TICKED) for (const box of fields[key]) box.checked = when[key]?.includes(box.value);
  for (const field of all(form, "[data-score]")) {
    const limit = when.scores_over?.[field.dataset.score];
    field.value = limit === undefined ? "" : Number((100 * limit).toFixed(6));
  }
  const used = (field) => (field.type === "checkbox" ? field.checked : field.value);
  for (const part of all(form, "details")) part.open = all(part, "input, textarea").some(used);
  if (!name) form.querySelector("details").open = true;
}

// A line that is one of the `earlier` entries stays exactly as it was.
async function entriesOf(field, earlier) {
  const lines = field.value.split(CODES.includes(field.name) ? /[\s,;]+/ : "\n").filter((line) => line.trim());
  if (!PASTED.includes(field.name)) return { entries: [...new Set(lines.map((line) => (field.name === "pattern" ? line : line.trim())))], left_out: [] };
  const old = new Set(earlier);
  const text = lines.filter((line) => !old.has(line)).join("\n");
  const read = await call("POST", "rules/read-list", { text, condition: field.name });
  return { ...read, entries: [...new Set([...lines.filter((line) => old.has(line)), ...read.entries])] };
}

export async function showUnderstood(field, before = {}) {
  if (!PASTED.includes(field.name)) return;
  const typed = field.value;
  const { entries, left_out } = await entriesOf(field, before.when?.[field.name]);
  if (field.value !== typed) return;
  const count = `${entries.length.toLocaleString("en")} ${entries.length === 1 ? "entry" : "entries"}`;
  const lost = left_out.length ? `, and ${left_out.length} that cannot be used` : "";
  const shown = typed.trim() ? [make("small", { textContent: `Understood as ${count}${lost}:` }), listOf(entries, 30, asText)] : [];
  field.form.querySelector(`[data-understood=${field.name}]`).replaceChildren(...shown);
}

// `before` is the rule that is being edited. Entries that cannot be used are added to `leftOut`.
export async function read(form, before = {}, leftOut = []) {
  const fields = form.elements;
  const when = {};
  for (const key of LISTS.filter((key) => fields[key].value.trim())) {
    when[key] = before.when?.[key];
    if (fields[key].value === asLines(when[key])) continue;
    const { entries, left_out } = await entriesOf(fields[key], [when[key] ?? []].flat());
    if (!entries.length) throw new Error(`rules.0.when.${key}: ${left_out[0] ?? "has no entry"}`);
    when[key] = entries;
    leftOut.push(...left_out);
  }
  for (const key of TICKED) {
    const ticked = [...fields[key]].filter((box) => box.checked).map((box) => box.value);
    if (ticked.length) when[key] = ticked;
  }
  for (const key of NUMBERS) if (fields[key].value) when[key] = Number(fields[key].value);
  for (const [key, names] of Object.entries(COUNTS)) {
    const typed = names.map((name) => [name, fields[`${key}.${name}`].value]);
    if (typed.every(([, value]) => !value)) continue;
    const [empty] = typed.find(([, value]) => !value) ?? [];
    if (empty) throw new Error(`rules.0.when.${key}.${empty}: This is needed too.`);
    when[key] = Object.fromEntries(typed.map(([name, value]) => [name, Number(value)]));
  }
  const scores = all(form, "[data-score]").filter((field) => field.value);
  if (scores.length) when.scores_over = Object.fromEntries(scores.map((f) => [f.dataset.score, f.value / 100]));
  if (!Object.keys(when).length) throw new Error("Fill in at least one condition.");
  const rule = { name: fields.name.value.trim(), when, then: fields.then.value, urgent: fields.urgent.checked };
  if (fields.until.value) rule.until = inUtc(fields.until.value).toJSON().replace(".000", "");
  return { ...rule, enabled: before.enabled ?? true };
}

const labelOf = (form, key) => form.elements[key]?.closest?.("label")?.firstChild.textContent.trim() || key.replaceAll("_", " ");

// Say what one part of a rule is now.
export function describeField(form, key, value) {
  if (key === "enabled") return `It is switched ${value === false ? "off" : "on"}.`;
  const option = form.elements[key]?.querySelector?.(`option[value="${CSS.escape(value)}"]`);
  const said = option?.textContent ?? (value?.constructor === Object ? Object.entries(value).map((pair) => pair.join(" ")) : [value ?? "nothing"].flat()).join(", ");
  return `“${labelOf(form, key)}” is now: ${said.length > 200 ? `${said.slice(0, 200)}…` : said}.`;
}

// The service names a fault by its path in the JSON. This names it by the field's label.
export function inWords(form, message) {
  return message.replace(/(?:body|rules\.\d+(?:\.when)?(?:\.(\w+(?:\.(?:count|seconds|days))?)(?:\.list|\.text)?(?:\.(\d+))?)?): /g, (_, key, item) =>
    key ? `${labelOf(form, key)}${item ? `, number ${Number(item) + 1}` : ""}: ` : "",
  );
}
