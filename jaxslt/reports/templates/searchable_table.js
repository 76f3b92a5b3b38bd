// Sorts and searches the table in this script's section.
const box = document.currentScript.parentNode, body = box.querySelector("tbody");
const rows = [...body.rows], search = box.querySelector("input[type=search]");
const heads = box.querySelectorAll("th");
const fold = text => text.normalize("NFC").toLowerCase();
const texts = rows.map(row => fold([...row.cells].map(cell => cell.textContent).join("\n")));
const {compare} = new Intl.Collator(undefined, {numeric: true});
(search.oninput = () => {
  const wanted = fold(search.value.trim());
  rows.forEach((row, at) => row.hidden = !texts[at].includes(wanted));
  box.querySelector("output").value = `${rows.filter(row => !row.hidden).length} of ${rows.length}`;
})();
heads.forEach((head, column) => head.onclick = () => {
  const sign = head.getAttribute("aria-sort") == "ascending" ? -1 : 1;
  heads.forEach(each => each.removeAttribute("aria-sort"));
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = row => row.cells[column].textContent;
  const sorted = [...rows].sort((a, b) => sign * compare(text(a), text(b)));
  body.replaceChildren();
  sorted.forEach(row => body.append(row));
});
