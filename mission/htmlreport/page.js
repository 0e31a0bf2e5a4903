"use strict";
const byId = (id) => document.getElementById(id);
const units = [...document.querySelectorAll(".unit")];

function filter() {
  const text = byId("find").value.trim().toLowerCase();
  const status = byId("status").value;
  let found = 0;
  for (const unit of units) {
    unit.hidden = (status !== "" && unit.dataset.status !== status) || !unit.firstElementChild.textContent.toLowerCase().includes(text);
    found += !unit.hidden;
  }
  byId("found").value = found < units.length ? `${found} of ${units.length}` : "";
}

function reveal(hash) {
  const unit = byId(hash.slice(1));
  if (unit?.matches(".unit")) {
    unit.hidden = false;
    unit.open = true;
    unit.scrollIntoView();
  }
}

function trace(event) {
  for (const line of document.querySelectorAll(".near")) line.classList.remove("near");
  const id = event.target.closest("a")?.getAttribute("href").slice(1);
  if (id) for (const line of document.querySelectorAll(`[data-ends~="${id}"]`)) line.classList.add("near");
}

if (units.length > 0) {
  document.querySelector(".filter").addEventListener("input", filter);
  byId("graph").addEventListener("mouseover", trace);
  byId("graph").addEventListener("focusin", trace);
  addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href") ?? ""));
  addEventListener("hashchange", () => reveal(location.hash));
  reveal(location.hash);
}
