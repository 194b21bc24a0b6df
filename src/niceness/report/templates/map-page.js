// What all the maps of a page share: the colouring, the marked rows and the chosen one.

const GROUP_COLOURS = [
  "#1f77b4",
  "#ff7f0e",
  "#2ca02c",
  "#d62728",
  "#9467bd",
  "#8c564b",
  "#e377c2",
  "#17becf",
  "#bcbd22",
  "#7f7f7f",
  "#6b8fd6",
  "#c98a2b",
  "#5cb88a",
  "#f0756b",
  "#6a4fb3",
  "#b08968",
  "#b5367e",
  "#2a7f7f",
  "#7a8a1e",
  "#5d6f86",
];
const RAMP_STEPS = 32;
const MOST_NAMES = 30;
const FEW_MARKS = 0.03; // of the dots; so few are drawn larger

const data = await readData();
const byId = (id) => document.getElementById(id);
const allDots = [...data.rows.keys()];
const scoredDots = allDots.slice(0, data.scored);
// A fixed shuffle, so that no group hides the others by coming last.
const mixedDots = allDots.toSorted((a, b) => Math.imul(a, 0x9e3779b1) - Math.imul(b, 0x9e3779b1));
const groupOf = (dot) => data.groups?.names[data.groups.codes[dot]];
const rounded = (value) => String(Number(value.toFixed(Math.abs(value) < 100 ? 2 : 0)));
const state = {
  colouring:
    data.groups?.title === "label"
      ? ""
      : (Object.keys(data.scales).find((name) => name === "misplaced") ?? "recall"),
  marks: null,
};

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function ramp() {
  const stops = ["calm", "worry", "alarm"].map((name) =>
    themed(name)
      .match(/\w\w/g)
      .map((pair) => parseInt(pair, 16) / 255),
  );
  return Array.from({ length: RAMP_STEPS }, (_, step) => {
    const place = (2 * step) / (RAMP_STEPS - 1);
    const [from, to] = stops.slice(Math.min(1, Math.floor(place)));
    const share = place - Math.min(1, Math.floor(place));
    return `#${from
      .map((value, at) =>
        Math.round(255 * (value + share * (to[at] - value)))
          .toString(16)
          .padStart(2, "0"),
      )
      .join("")}`;
  });
}

/** Each dot's place in the palette, where 0 is faint. */
function colouringOf(map) {
  if (!state.colouring)
    return (dot) => (groupOf(dot) ? 1 + (data.groups.codes[dot] % GROUP_COLOURS.length) : 0);
  const [{ good, bad }, values] = [data.scales[state.colouring], map.values[state.colouring]];
  return (dot) => {
    const share = Math.min(1, Math.max(0, (values[dot] - good) / (bad - good || 1)));
    return Number.isNaN(share) ? 0 : 1 + Math.round(share * (RAMP_STEPS - 1));
  };
}

/** For each of the larger groups among `dots`, its dot in the thick of it. */
function namesOn(map, dots) {
  const members = new Map();
  for (const dot of dots) {
    const name = groupOf(dot);
    if (name && (members.get(name) ?? members.set(name, []).get(name)).length < 2000)
      members.get(name).push(dot);
  }
  const gap = (a, b) =>
    Math.hypot(
      map.positions[2 * a] - map.positions[2 * b],
      map.positions[2 * a + 1] - map.positions[2 * b + 1],
    );
  return [...members]
    .sort((a, b) => b[1].length - a[1].length)
    .slice(0, MOST_NAMES)
    .map(([name, own]) => {
      const some = own.slice(0, 60);
      const crowding = some.map((dot) =>
        some.reduce((sum, other) => sum + Math.sqrt(gap(dot, other)), 0),
      );
      return {
        text: name.length > 28 ? `${name.slice(0, 27)}…` : name,
        dot: some[crowding.indexOf(Math.min(...crowding))],
      };
    });
}

async function repaint() {
  const palette = [themed("faint"), ...(state.colouring ? ramp() : GROUP_COLOURS)];
  const isMarked = (dot) => !state.marks || state.marks.has(dot);
  const markSize = !state.marks
    ? 0
    : state.marks.size < FEW_MARKS * data.scored
      ? 1 + (state.marks.size < 200)
      : 0;
  const painted = views.map((view) => {
    const colours = Uint8Array.from(allDots, colouringOf(view.map)).map(
      (colour, dot) => colour * isMarked(dot),
    );
    const height = (dot) => (state.colouring ? colours[dot] : Math.sign(colours[dot]));
    view.names = namesOn(view.map, mixedDots.filter(isMarked));
    view.annotate();
    const sizeOf = (dot) =>
      Math.max(
        markSize * isMarked(dot),
        Number(state.colouring === "misplaced" && colours[dot] === RAMP_STEPS),
      );
    return view.paint(
      mixedDots.toSorted((a, b) => height(a) - height(b)),
      palette,
      (dot) => colours[dot],
      sizeOf,
    );
  });
  showLegend();
  await Promise.all(painted);
}

function showLegend() {
  if (state.colouring) {
    const { good, bad } = data.scales[state.colouring];
    return byId("legend").replaceChildren(
      `good: ${rounded(good)}`,
      make("span", { className: "ramp" }),
      `bad: ${rounded(bad)} or worse`,
    );
  }
  // More would make a long way round for the keyboard. The table of labels lists them all.
  const entries = data.groups.names
    .slice(0, data.groups.names.length > MOST_NAMES ? 0 : undefined)
    .map((name, code) => {
      const swatch = make("span", {
        className: "swatch",
        style: `background: ${name ? GROUP_COLOURS[code % GROUP_COLOURS.length] : themed("faint")}`,
      });
      return make("button", { onclick: () => markGroup(name) }, swatch, name || "none");
    })
    .sort((a, b) => a.textContent.localeCompare(b.textContent, "en", { numeric: true }));
  byId("legend").replaceChildren(
    ...(entries.length
      ? entries
      : [
          `${data.groups.names.length} labels share ${GROUP_COLOURS.length} colours; find one to mark it.`,
        ]),
  );
}

const nameOf = (dot) => [`row ${data.rows[dot]}`, data.ids?.[dot], groupOf(dot)].filter(Boolean);

function describe(map, dot) {
  const names = [...new Set([state.colouring, "recall", "misplaced"])].filter(
    (name) => name in map.values,
  );
  return [...nameOf(dot), ...names.map((name) => `${name} ${rounded(map.values[name][dot])}`)].join(
    "\n",
  );
}

function listOf(title, className, dots) {
  const link = (dot) =>
    make(
      "button",
      { onclick: () => goTo(dot) },
      nameOf(dot)
        .slice(data.ids ? 1 : 0)
        .join(", "),
    );
  const item = (dot) => make("li", {}, dot < data.scored ? link(dot) : `row ${data.rows[dot]}`);
  return dots.length
    ? [make("p", { className }, `${title}: ${dots.length}`), make("ul", {}, ...dots.map(item))]
    : [];
}

function choose(dot) {
  const parts =
    dot === null
      ? [
          make(
            "p",
            { className: "reading" },
            "Choose a dot, a finding, a label or a row of a table.",
          ),
        ]
      : [make("h3", {}, nameOf(dot).join(", "))];
  for (const view of views) {
    view.chosen = dot === null ? null : { dot, ...neighborsOf(data, view.map, dot) };
    view.annotate();
    if (dot === null) continue;
    const { kept = [], lost = [], gained = [] } = view.chosen;
    parts.push(
      make(
        "p",
        {},
        make("b", {}, view.map.name),
        `: ${describe(view.map, dot).split("\n").slice(nameOf(dot).length).join(", ")}`,
      ),
      ...listOf("○ True neighbours that went elsewhere", "true", lost),
      ...listOf("× False neighbours", "false", gained),
      ...listOf("○ True neighbours that stayed", "true", kept),
    );
  }
  byId("chosen").replaceChildren(...parts);
}

function goTo(dot) {
  const isFromPanel = byId("chosen").contains(document.activeElement);
  choose(dot);
  for (const view of views) view.fit(Object.values(view.chosen).flat(), 1.5);
  if (isFromPanel) byId("chosen").querySelector("button")?.focus({ preventScroll: true });
}

function mark(dots, text) {
  state.marks = dots.length ? new Set(dots) : null;
  choose(null);
  byId("chosen").replaceChildren(
    make("p", {}, text),
    make("p", { className: "reading" }, `${dots.length.toLocaleString("en")} marked`),
  );
  for (const view of views) view.fit();
  repaint();
}

function markGroup(name) {
  mark(
    scoredDots.filter((dot) => groupOf(dot) === name),
    name || "No label",
  );
}

function clear() {
  state.marks = null;
  choose(null);
  return repaint();
}

/** An exact id, label or row number, in that order; or else all ids and labels that hold the text. */
function find(text) {
  const exact = data.ids?.indexOf(text) ?? -1;
  if (exact >= 0) return goTo(exact);
  if (data.groups?.names.includes(text)) return markGroup(text);
  const numbered = data.rows
    .subarray(0, data.scored)
    .indexOf(Number(text.match(/^(?:row )?(\d+)$/i)?.[1]));
  if (numbered >= 0) return goTo(numbered);
  const holds = (name) => name?.toLowerCase().includes(text.toLowerCase());
  const dots = scoredDots.filter((dot) => holds(data.ids?.[dot]) || holds(groupOf(dot)));
  return dots.length === 1
    ? goTo(dots[0])
    : mark(dots, `${dots.length ? "Ids and labels with" : "No id or label has"} “${text}”`);
}

async function follow(button) {
  const { finding, group, row } = button.dataset;
  let place = 0;
  if (finding) {
    const [map, at] = finding.split(" ").map(Number);
    const bits = await unpack(data.maps[(place = map)].findings[at]);
    mark(
      allDots.filter((dot) => (bits[dot >> 3] >> (dot & 7)) & 1),
      button.previousSibling.textContent,
    );
  } else if (row) {
    find(`row ${row}`);
  } else {
    markGroup(group);
  }
  views[place].overlay.focus({ preventScroll: true });
  views[place].overlay.scrollIntoView({ block: "center" });
}

// The still pictures stay unless this gets past making a renderer.
byId("chosen").textContent = "This browser cannot draw WebGL, so the maps are still pictures.";
const page = { renderer: Scatter.createRenderer(), scored: data.scored, describe, choose, clear };
const views = [...document.querySelectorAll(".map")].map(
  (element, at) => new MapView(element, data.maps[at], page),
);

const options = [
  ...(data.groups ? [["", data.groups.title]] : []),
  ...Object.keys(data.scales).map((name) => [name, name.replaceAll("_", " ")]),
];
byId("colour").append(
  ...options.map(([value, text]) =>
    make("option", { value, selected: value === state.colouring }, text),
  ),
);
byId("colour").addEventListener("change", ({ target }) => {
  state.colouring = target.value;
  repaint();
});
byId("controls").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = byId("search").value.trim();
  return text ? find(text) : clear();
});
byId("clear").addEventListener("click", () => {
  views.forEach((view) => view.fit());
  clear();
});
for (const button of document.querySelectorAll("[data-finding], [data-group], [data-row]")) {
  button.addEventListener("click", () => follow(button));
}
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
byId("controls").hidden = false;
await clear();
document.body.dataset.ready = "";
