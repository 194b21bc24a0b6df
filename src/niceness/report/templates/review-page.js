// The controls around the table: the choice of a list, the keys, and the dialog for a label.

const DIGITS = [..."1234567890"];
const MAX_MATCHES = 500;

const table = new RowTable(byId("rows"));
const isCheck = review.page === "check";
const isSample = () => table.list.kind === "sample";
const lists = [...review.lists];
// Changing an earlier label would change the propagated ones, which the sample is of.
if (review.data && !review.sample?.propagated) {
  const reading = "Every decision that the download holds" + (review.sample ? ", apart from the sample's." : ".");
  lists.push({ kind: "decided", title: "Decided", reading, get rows() { return [...listed.keys()]; } });
}
let actions = [];
let movedOnTo = null; // the row that the latest decision led to

function classes() {
  const names = new Set(review.classes);
  for (const { label } of [...listed.values(), ...answers.values()]) if (label) names.add(label);
  return [...names];
}

function decide(decision) {
  const { current } = table;
  if (!current) return;
  table.decisions.decide(current.row, decision);
  update(current);
  if (decision) table.move(1);
  movedOnTo = table.current === current ? null : table.current;
}

/** Forget the current row's decision or, straight after making one, that one. */
function undo() {
  if (table.current === movedOnTo) table.move(-1);
  decide(null);
}

function relabel(label) {
  decide(label === table.current?.label ? { action: "accept" } : { action: "relabel", label });
}

function takeSuggestion() {
  const { suggestion, label } = table.current ?? {};
  if (suggestion && suggestion !== label) relabel(suggestion);
  else openChooser();
}

/** Up to ten classes get a digit each. A class that is a digit gets that one. */
function classActions() {
  const names = review.is_quantity ? [] : classes();
  if (names.length > DIGITS.length) return [];
  const free = DIGITS.filter((digit) => !names.includes(digit));
  return names.map((name) => {
    const isDigit = DIGITS.includes(name);
    return [isDigit ? name : free.shift(), isDigit ? "" : name, () => relabel(name)];
  });
}

/** Return each action as its key, its title and its function. */
function currentActions() {
  if (!review.data) return [];
  const canRelabel = !isCheck || review.rows.label;
  const hasSuggestions = table.list.suggestion;
  return [
    isCheck && ["a", "Accept as it is", () => decide({ action: "accept" })],
    canRelabel && ["r", hasSuggestions ? "Relabel as suggested" : isCheck ? "Relabel" : "Type a label", takeSuggestion],
    hasSuggestions && ["o", "Other label", openChooser],
    isCheck && ["d", "Drop", () => decide({ action: "drop" })],
    !isCheck && ["x", "Unsure", () => decide({ action: "unsure" })],
    ["u", "Undo", undo],
    ...(canRelabel ? classActions() : []),
  ].filter(Boolean);
}

function update(changed) {
  actions = currentActions();
  const buttons = actions.map(([key, title, act]) => {
    const onclick = () => (focusRows(), act());
    return element("button", { onclick }, element("kbd", {}, key), title && ` ${title}`);
  });
  byId("actions").replaceChildren(...buttons);
  lists.forEach((list, place) => {
    const tab = byId("lists").children[place];
    tab.textContent = `${list.title} (${counted(list.rows.length)})`;
    tab.setAttribute("aria-pressed", list === table.list);
  });
  byId("bound").hidden = !isSample();
  if (isSample()) byId("bound").textContent = sampleBound();
  if (review.data) {
    const { rows } = table.list;
    const done = rows.filter((row) => table.decisions.has(row)).length;
    byId("progress").textContent = `${counted(done)} of ${counted(rows.length)} decided`;
  }
  table.refresh(changed);
}

const focusRows = () => byId("rows").focus({ preventScroll: true });

async function showList(list) {
  byId("list-reading").textContent = list.reading;
  byId("search").value = "";
  await table.show(list, list.kind === "sample" ? answers : listed);
  table.resume();
  update();
}

function openChooser() {
  if (!table.current) return;
  byId("chooser-row").textContent = table.current.text || describe(table.current.row);
  byId("typed").value = "";
  listMatches();
  byId("chooser").showModal();
}

/** List the classes that hold the typed text, and the text itself as a new one. */
function listMatches() {
  const typed = byId("typed").value.trim();
  const rank = (name) => (name === typed ? -1 : name.toLowerCase().indexOf(typed.toLowerCase()));
  const names = review.is_quantity ? [] : classes();
  const matches = names.filter((name) => name === typed || rank(name) >= 0);
  matches.sort((a, b) => rank(a) - rank(b) || (typed ? a.length - b.length : collator.compare(a, b)));
  const options = matches.slice(0, MAX_MATCHES).map((name) => new Option(name, name));
  const isNumber = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(typed);
  if (typed && !names.includes(typed) && (isNumber || !review.is_quantity)) {
    const option = new Option(review.is_quantity ? typed : `New class: ${typed}`, typed);
    options.splice(isNumber ? 0 : options.length, 0, option); // "1" is not short for "10"
  }
  byId("choices").replaceChildren(...options);
  // Only what was typed is chosen for the reader: "male" may be a new class, and not "female".
  const isAmbiguous = !typed || options[0]?.value !== typed;
  byId("choices").selectedIndex = isAmbiguous ? -1 : 0;
  byId("chooser-hint").hidden = !isAmbiguous;
}

function closeChooser(label) {
  byId("chooser").close();
  focusRows();
  if (label) relabel(label);
}

function onChooserKey(event) {
  const matches = byId("choices");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const next = matches.selectedIndex + step;
  matches.selectedIndex = next < 0 ? matches.length - 1 : next % matches.length;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("dialog")) return;
  if (event.target === byId("search")) return event.key === "Enter" && focusRows();
  const moves = {
    ArrowDown: () => table.move(1),
    ArrowUp: () => table.move(-1),
    ArrowRight: () => table.turn(table.widget.getPage() + 1),
    ArrowLeft: () => table.turn(table.widget.getPage() - 1),
    "/": () => byId("search").focus(),
  };
  const act = actions.find(([key]) => key === event.key.toLowerCase())?.[2];
  if (!act && !moves[event.key]) return;
  event.preventDefault();
  focusRows();
  if (act) return event.repeat || act(); // a key that is held down would decide on rows unseen
  movedOnTo = null;
  moves[event.key]();
}

await table.ready;
for (const list of lists) {
  const onclick = () => (focusRows(), showList(list));
  byId("lists").append(element("button", { onclick }));
  const link = document.querySelector(`[data-list="${list.kind}"]`);
  link?.addEventListener("click", () => showList(list).then(() => setTimeout(focusRows)));
}
byId("review").addEventListener("keydown", onKey);
byId("rows").addEventListener("click", (event) => {
  movedOnTo = null;
  if (event.target.closest(".tabulator-col")) table.turn(1); // it has just been sorted
  if (!event.target.isConnected) focusRows(); // a page's button was replaced, and lost the focus
});
byId("search").addEventListener("input", (event) => {
  table.search(event.target.value);
  table.turn(1);
});
byId("download")?.addEventListener("click", download);
byId("typed").addEventListener("input", listMatches);
byId("typed").addEventListener("keydown", onChooserKey);
byId("choices").addEventListener("dblclick", () => closeChooser(byId("choices").value));
byId("cancel").addEventListener("click", () => closeChooser());
byId("chooser").addEventListener("submit", (event) => {
  event.preventDefault();
  if (byId("choices").value) closeChooser(byId("choices").value);
});
// The same page may be open in another tab.
addEventListener("storage", () => {
  listed.load();
  answers.load();
  update();
});
await showList(lists[0]);
if (!isCheck) focusRows();
document.body.dataset.ready = "";
