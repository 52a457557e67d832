// Keeps the count on a preview's button true as rows are left out.
"use strict";

function countGoing() {
  const label = document.querySelector("[data-going]");
  if (!label) return;
  const going = label.dataset.going - document.querySelectorAll("[data-goes]:checked").length;
  label.textContent = `Undo ${going.toLocaleString("en")} ${going === 1 ? "write" : "writes"}`;
  label.closest("button").disabled = going === 0;
}

document.addEventListener("change", countGoing);
// Back, and a form that is given back, both bring ticks without a change.
addEventListener("pageshow", countGoing);
