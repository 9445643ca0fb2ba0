// This module uploads a file in parts, and follows the task that a worker does on it.
import { call, refuse, say } from "./api.js";

const form = document.getElementById("upload");
const working = document.getElementById("working");
let busy = false;

async function upload(file) {
  const [size, most] = [Number(form.dataset.partBytes), Number(form.dataset.maxParts)];
  const parts = Math.ceil(file.size / size);
  if (parts > most) throw new Error(`The file is over ${(most * size) >> 20} MiB. Gzip it, or use “tactful import” on the server.`);
  const { id } = await call("POST", "uploads", { name: file.name, replace: false });
  for (let part = 0; part < parts; part++) {
    say(`Uploading: ${Math.round((100 * part) / parts)}%`);
    await call("PUT", `uploads/${id}/parts/${part}`, undefined, { body: file.slice(part * size, (part + 1) * size) });
  }
  await call("POST", `uploads/${id}/tasks`, { task: "preview" });
  location.reload();
}

async function follow() {
  const { state, progress } = await call("GET", "uploads").catch((error) => ({ state: error.status < 500 ? "gone" : "running" }));
  if (state !== "queued" && state !== "running") return location.reload();
  if (progress) working.value = progress;
  setTimeout(follow, 1000);
}

form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (busy) return;
  busy = true;
  await upload(form.querySelector("input").files[0]).catch((error) => {
    busy = false;
    refuse(error);
  });
});
// What was previewed is what gets imported, so a change asks for a new preview first.
document.getElementById("reading")?.addEventListener("input", ({ target }) => {
  if (target.name === "confirmed") return;
  for (const button of document.querySelectorAll("#acting button")) button.disabled = true;
});
if (working) follow();
