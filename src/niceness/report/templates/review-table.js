// One list of rows in Tabulator, with a current row. Users' text is only ever set as text.

const PAGE_ROWS = 15;
const { Tabulator, ...modules } = Tables;
Tabulator.registerModule(Object.values(modules));
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flatMap(breakable));
  return made;
}

/** Let a long name such as "card_not_working" wrap after its underscores. */
function breakable(part) {
  if (typeof part !== "string") return part;
  return part.split(/(?<=_)/).flatMap((piece, place) => (place ? [element("wbr"), piece] : piece));
}

function describe(row) {
  const [id, part, label] = ["id", "part", "label"].map((column) => valueOf(column, row));
  return [`row ${row}`, id, part, label && `label ${label}`].filter(Boolean).join(" \u00b7 ");
}

class RowTable {
  constructor(container) {
    this.widget = new Tabulator(container, {
      index: "row",
      columns: [],
      renderVertical: "basic",
      autoResize: false,
      pagination: true,
      paginationSize: PAGE_ROWS,
      paginationCounter: (size, first, page, total) =>
        total ? `${counted(first)} to ${counted(Math.min(total, page * size))} of ${counted(total)}` : "",
      placeholder: "No rows",
      rowFormatter: (row) => this.mark(row),
    });
    this.ready = new Promise((resolve) => this.widget.on("tableBuilt", resolve));
    this.widget.on("rowClick", (event, row) => this.select(row.getData()));
    this.widget.on("renderComplete", () => this.select(this.current));
  }

  /** Show a list, which holds `rows` and any further columns, each with a value for every row. */
  async show(list, decisions) {
    Object.assign(this, { list, decisions, current: null });
    const items = list.rows.map((row, place) => {
      const item = { row };
      for (const name of ["id", "part", "label", "text"]) item[name] = valueOf(name, row);
      for (const name of ["group", "suggestion", "score", "cleaning", "partner"]) item[name] = list[name]?.[place];
      return item;
    });
    this.items = items;
    this.sizes = new Map();
    for (const { group } of items) this.sizes.set(group, (this.sizes.get(group) ?? 0) + 1);
    this.widget.clearData();
    this.widget.clearFilter();
    this.widget.clearSort();
    this.widget.setColumns(this.columns());
    await this.widget.setData(items);
  }

  columns() {
    const { list } = this;
    const column = (field, title, cssClass, content = (item) => item[field], key = content) => ({
      field,
      title,
      cssClass,
      titleFormatter: () => element("button", {}, title),
      formatter: (cell) => {
        const parts = [content(cell.getData()) ?? ""].flat();
        const shown = element("div", {}, ...parts);
        if (shown.textContent) shown.dataset.title = title;
        return shown;
      },
      sorter: (a, b, first, second) => {
        const [x, y] = [key(first.getData()), key(second.getData())];
        return typeof x === "number" ? x - y : collator.compare(x, y);
      },
    });
    const group = (item) => [item.group, element("small", {}, `${counted(this.sizes.get(item.group))} rows`)];
    const suggestion = (item) =>
      item.suggestion && item.suggestion === item.label ? element("small", {}, "keep the label") : item.suggestion;
    const partner = ({ partner }) =>
      partner < 0 ? "" : [valueOf("text", partner), element("small", {}, describe(partner))];
    const decision = (item) => {
      const className = this.decisions.get(item.row)?.action;
      return className && element("b", { className }, this.decisionText(item));
    };
    const { rows } = review;
    return [
      list.group && column("group", "Group", "short", group, (item) => item.group),
      column("row", "Row", "short"),
      rows.id && column("id", "Id"),
      rows.part && column("part", "Split", "short"),
      rows.text && column("text", "Text", "broad"),
      rows.label && column("label", "Label"),
      list.suggestion && column("suggestion", "Suggestion", undefined, suggestion, (item) => item.suggestion),
      list.score && column("score", list.score_title, "short"),
      list.partner && column("partner", list.partner_title, "broad", partner, (item) => item.partner),
      list.cleaning && column("cleaning", "Clean", "short"),
      review.data && column("decision", "Decision", undefined, decision, (item) => this.decisionText(item)),
    ].filter(Boolean);
  }

  decisionText({ row }) {
    const { action = "", label } = this.decisions.get(row) ?? {};
    return action === "relabel" ? `\u2192 ${label}` : action;
  }

  /** Keep the rows that hold the text, with the rest of their groups. */
  search(text) {
    const wanted = text.trim().toLowerCase();
    if (!wanted) return this.widget.clearFilter();
    const unit = (item) => item.group ?? item.row;
    const holds = (item) =>
      [item.row, item.id, item.part, item.label, item.text, item.suggestion, this.decisionText(item)]
        .concat(valueOf("id", item.partner), valueOf("text", item.partner))
        .join("\n")
        .toLowerCase()
        .includes(wanted);
    const found = new Set(this.items.filter(holds).map(unit));
    this.widget.setFilter((item) => found.has(unit(item)));
  }

  get shown() {
    return this.widget.getRows("display");
  }

  mark(row) {
    row.getElement().setAttribute("aria-current", row.getData() === this.current);
  }

  /** Make this row the current one or, if it is not on the page, the page's first. */
  select(item) {
    const items = this.shown.map((row) => row.getData());
    this.current = items.includes(item) ? item : items[0];
    this.shown.forEach((row, place) => {
      const { group } = items[place];
      row.getElement().classList.toggle("same-group", group !== undefined && group === items[place - 1]?.group);
      this.mark(row);
    });
  }

  /** Go to the next row or the one before, on another page if need be. */
  move(step) {
    const { widget } = this;
    const place = this.shown.findIndex((row) => row.getData() === this.current) + step;
    if (this.shown[place]) this.select(this.shown[place].getData());
    else if (this.turn(widget.getPage() + step) && step < 0) this.select(this.shown.at(-1).getData());
    const current = this.shown.find((row) => row.getData() === this.current);
    current?.getElement().scrollIntoView({ block: "nearest" });
  }

  turn(page) {
    const exists = page >= 1 && page <= this.widget.getPageMax();
    if (exists) this.widget.setPage(page);
    return exists;
  }

  /** Go to the first row that has no decision, so that work resumes where it stopped. */
  resume() {
    const place = this.items.findIndex((item) => !this.decisions.has(item.row));
    if (place >= PAGE_ROWS) this.turn(1 + Math.floor(place / PAGE_ROWS));
    this.select(this.items[place]);
  }

  /** Draw this row again, or else all on the page. */
  refresh(item) {
    for (const row of this.shown) if (!item || row.getData() === item) row.reformat();
  }
}
