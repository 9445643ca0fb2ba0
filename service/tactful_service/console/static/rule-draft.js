// This module keeps what is typed in the rule editor, so that it outlasts a reload or a new sign-in.
const name = `rule draft ${document.body.dataset.community}`;
const fieldsOf = (form) => [...form.querySelectorAll("input, textarea, select")];
const property = (field) => (field.type === "checkbox" ? "checked" : "value");

export const kept = () => JSON.parse(sessionStorage.getItem(name));
export const forget = () => sessionStorage.removeItem(name);

// `editing` is the saved rule that the draft began from, if there is one.
export function keep(form, editing) {
  sessionStorage.setItem(name, JSON.stringify({ editing, values: fieldsOf(form).map((field) => field[property(field)]) }));
}

export function restore(form, { values }) {
  fieldsOf(form).forEach((field, place) => (field[property(field)] = values[place]));
  for (const part of form.querySelectorAll("details")) part.open ||= fieldsOf(part).some((field) => field[property(field)]);
}
