// Sorts a table by the column whose title was clicked. Blank cells stay last either way.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });

function compareCells(a, b, direction) {
  const blanks = a.classList.contains("blank") - b.classList.contains("blank");
  const order = a.dataset.key ? a.dataset.key - b.dataset.key
                              : collator.compare(a.textContent, b.textContent);
  return blanks || direction * order;
}

function sortBy(title) {
  const wasAscending = title.getAttribute("aria-sort") === "ascending";
  for (const each of title.parentElement.cells) each.removeAttribute("aria-sort");
  title.setAttribute("aria-sort", wasAscending ? "descending" : "ascending");

  const body = title.closest("table").tBodies[0];
  const cellOf = (row) => row.cells[title.cellIndex];
  const direction = wasAscending ? -1 : 1;
  body.append(...[...body.rows].sort((a, b) => compareCells(cellOf(a), cellOf(b), direction)));
}

addEventListener("click", (event) => {
  const title = event.target.closest("th");
  if (title) sortBy(title);
});

// Paper cannot be unfolded.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = document.querySelectorAll("details:not([open])");
  for (const each of unfolded) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of unfolded) each.open = false;
});
