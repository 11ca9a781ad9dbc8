// Sorts and filters the table, and the exams below it alike.
const table = document.querySelector("#table table");
const rows = [...table.tBodies[0].rows];
const collator = new Intl.Collator(undefined, { numeric: true });
const sectionOf = (row) => document.getElementById(row.dataset.exam);

// A number, a text, or null for an empty cell.
function valueIn(cell) {
  const value = cell?.dataset.value;
  if (value === undefined) return cell?.textContent || null;
  return value === "" ? null : Number(value);
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const entries = rows.map((row) => [valueIn(row.cells[heading.cellIndex]), row]);
  entries.sort(([first], [second]) => {
    if (first === null || second === null) return (first === null) - (second === null);
    return sign * (typeof first === "number" ? first - second : collator.compare(first, second));
  });
  table.tBodies[0].append(...entries.map(([, row]) => row));
  entries.forEach(([, row], place) => sectionOf(row)?.style.setProperty("order", place));
}

function filterBy(text) {
  const words = text.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const section = sectionOf(row);
    const parts = [...row.cells, section?.querySelector(".warnings")];
    const said = parts.map((part) => part?.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => said.includes(word));
    if (section) section.hidden = row.hidden;
  }
}

for (const heading of table.tHead.rows[0].cells) heading.addEventListener("click", () => sortBy(heading));
document.getElementById("filter").addEventListener("input", (event) => filterBy(event.target.value));

const pause = document.getElementById("pause");
const showPause = () => document.body.classList.toggle("paused", pause.checked);
pause.addEventListener("change", showPause);
pause.checked = matchMedia("(prefers-reduced-motion: reduce)").matches;
showPause();
