// Sending one form loads the page again. This module carries the edits in its other forms across.

const fields = [...document.querySelectorAll("form[data-call] [name]:not(button, [hidden], [type=hidden], [type=password])")];
const page = `${location.pathname} ${document.body.dataset.community}`;
const nameOf = (field) => `${field.form.dataset.call} ${field.name} ${field.type === "checkbox" ? field.value : ""}`;
const property = (field) => (field.type === "checkbox" ? "checked" : "value");
const loaded = new Map(fields.map((field) => [field, field[property(field)]]));

// Return whether there are any.
export function keepEdits(sent) {
  const edited = fields.filter((field) => field.form !== sent && field[property(field)] !== loaded.get(field));
  if (!edited.length || "signsOut" in sent.dataset) return false;
  const values = Object.fromEntries(edited.map((field) => [nameOf(field), field[property(field)]]));
  sessionStorage.edits = JSON.stringify({ page, values });
  return true;
}

const kept = JSON.parse(sessionStorage.edits ?? "{}");
sessionStorage.removeItem("edits");
for (const field of kept.page === page ? fields : []) {
  if (nameOf(field) in kept.values) field[property(field)] = kept.values[nameOf(field)];
}
