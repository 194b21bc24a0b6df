// A person's decisions: kept in the browser, and written as the file that docs/formats.md specifies.

const byId = (id) => document.getElementById(id);
const review = JSON.parse(byId("review-data").textContent);
const places = new Map(review.rows.row.map((row, place) => [row, place]));
const valueOf = (column, row) => review.rows[column]?.[places.get(row)] ?? "";
const counted = (count) => count.toLocaleString("en");

/** Decisions by row, as {action, label}. Their storage key is a hash of what they are for. */
class Decisions extends Map {
  constructor(key, earlier = []) {
    super();
    Object.assign(this, { key: `niceness:${key}`, earlier });
    this.load();
  }

  load() {
    let stored = null;
    try {
      stored = review.data && JSON.parse(localStorage.getItem(this.key));
    } catch {
      byId("unsaved").hidden = false;
    }
    this.clear();
    for (const [row, action, label] of stored ?? this.earlier) this.set(row, { action, label });
  }

  /** Record a decision or, given none, forget the row's. */
  decide(row, decision) {
    if (decision) this.set(row, decision);
    else this.delete(row);
    const entries = [...this].map(([row, { action, label }]) => [row, action, label]);
    try {
      localStorage.setItem(this.key, JSON.stringify(entries));
    } catch {
      byId("unsaved").hidden = false;
    }
  }

  asEntries() {
    return [...this].map(([row, { action, label }]) => ({
      row,
      id: valueOf("id", row) || undefined,
      action,
      label: label ?? undefined,
    }));
  }
}

const listed = new Decisions(review.key, review.earlier);
const answers = new Decisions(review.sample?.key);

function download() {
  const file = { format: review.format, kind: "decisions", page: review.page, data: review.data };
  file.decisions = listed.asEntries();
  if (review.sample && (answers.size || review.sample.propagated)) {
    const { n_rows, confidence_level, rows, propagated } = review.sample;
    file.sample = { n_rows, confidence_level, propagated, rows, answers: answers.asEntries() };
  }
  const blob = new Blob([JSON.stringify(file, null, 1) + "\n"], { type: "application/json" });
  const link = { href: URL.createObjectURL(blob), download: review.file };
  Object.assign(document.createElement("a"), link).click();
}

/** Say how many labels are wrong, but only once every row of the sample has an answer. */
function sampleBound() {
  const { rows, labels, n_rows, confidence_level, most_wrong } = review.sample;
  if (answers.size < rows.length) {
    return (
      `${counted(answers.size)} of ${counted(rows.length)} rows are checked. ` +
      "The bound appears once all are, since stopping early or skipping hard rows would bias it."
    );
  }
  const isRight = ({ action, label }, place) => action === "accept" || label === labels[place];
  const wrong = rows.filter((row, place) => !isRight(answers.get(row), place)).length;
  if (rows.length === n_rows) {
    return `You checked every label, and found ${counted(wrong)} of the ${counted(n_rows)} wrong.`;
  }
  return (
    `You found ${counted(wrong)} wrong among ${counted(rows.length)} random labels. ` +
    `With ${+(100 * confidence_level).toPrecision(6)}% confidence, at most ` +
    `${counted(most_wrong[wrong])} of all ${counted(n_rows)} are wrong, so at most ` +
    `${counted(most_wrong[wrong] - wrong)} remain outside the sample.`
  );
}
