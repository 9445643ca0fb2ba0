// This module turns a rule into the editor's fields, and back.

const SPLIT = { words: /[\n,;\t]/, domains: /[\s,;]/, pattern: /\n/, authors: /\n/, like: /\n/, unlike: /\n/ };
const TICKED = ["has", "roles"];
const NUMBERS = ["approved_under", "approved_at_least", "account_days_under"];
const asLines = (items) => [items ?? []].flat().map((item) => item.replace(/\s*[\r\n]\s*/g, " ")).join("\n");
const all = (form, selector) => [...form.querySelectorAll(selector)];

export function fill(form, { name = "", when = {}, then = "review", urgent = false }) {
  const fields = form.elements;
  fields.name.value = name;
  fields.then.value = then;
  fields.urgent.checked = urgent;
  for (const key in SPLIT) fields[key].value = asLines(when[key]);
  for (const key of NUMBERS) fields[key].value = when[key] ?? "";
  for (const key of TICKED) for (const box of fields[key]) box.checked = when[key]?.includes(box.value);
  for (const field of all(form, "[data-score]")) {
    const limit = when.scores_over?.[field.dataset.score];
    field.value = limit === undefined ? "" : Number((100 * limit).toFixed(6));
  }
  const used = (field) => (field.type === "checkbox" ? field.checked : field.value);
  for (const part of all(form, "details")) part.open = all(part, "input, textarea").some(used);
  if (!name) form.querySelector("details").open = true;
}

// `before` is the rule that is being edited. A list that was not touched stays exactly as it was.
export function read(form, before = {}) {
  const fields = form.elements;
  const when = {};
  for (const [key, separator] of Object.entries(SPLIT)) {
    const [text, earlier] = [fields[key].value, before.when?.[key]];
    const items = text.split(separator).map((item) => (key === "pattern" ? item : item.trim()));
    if (text.trim()) when[key] = text === asLines(earlier) ? earlier : [...new Set(items.filter((item) => item.trim()))];
  }
  for (const key of TICKED) {
    const ticked = [...fields[key]].filter((box) => box.checked).map((box) => box.value);
    if (ticked.length) when[key] = ticked;
  }
  for (const key of NUMBERS) if (fields[key].value) when[key] = Number(fields[key].value);
  const scores = all(form, "[data-score]").filter((field) => field.value);
  if (scores.length) when.scores_over = Object.fromEntries(scores.map((f) => [f.dataset.score, f.value / 100]));
  if (!Object.keys(when).length) throw new Error("Fill in at least one condition.");
  const rule = { name: fields.name.value.trim(), when, then: fields.then.value, urgent: fields.urgent.checked };
  return { ...rule, enabled: before.enabled ?? true };
}

// The service names a fault by its path in the JSON. This names it by the field's label.
export function inWords(form, message) {
  const label = (key) => form.elements[key]?.closest?.("label")?.firstChild.textContent.trim() ?? key;
  return message.replace(/(?:body|rules\.\d+(?:\.when)?(?:\.(\w+)(?:\.list|\.text)?(?:\.(\d+))?)?): /g, (_, key, item) =>
    key ? `${label(key)}${item ? `, number ${Number(item) + 1}` : ""}: ` : "",
  );
}
