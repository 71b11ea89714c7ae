// The summary, and the list of runs.

const varying = [...settings.keys()].filter((name) => settings.get(name).texts.length > 1);
const ofCells = (name) => Object.hasOwn(study.cells, name);

function filterMenus(names) {
  return names.map((name) => {
    const options = settings.get(name).texts.map((text, code) => [code, text.slice(0, 90)]);
    return menu(name, [["", "all"], ...options], state.filters.get(name) ?? "", (code) => {
      if (code === "") state.filters.delete(name);
      else state.filters.set(name, Number(code));
      update({ shown: 200 });
    });
  });
}

/** Rows that a reader compares then stand together, each setting in the study's own order. */
function bySettings(one, other) {
  const place = (name, cell) => study.cells[name].indexOf(study.cells[name][cell]);
  return study.shownSettings.map((name) => place(name, one) - place(name, other)).find(Boolean) ?? 0;
}

const span = (sizes) => sizes.length > 0 && [...new Set([Math.min(...sizes), Math.max(...sizes)])].join("–");

/** A filter hides rows of the summary, and never changes an estimate. */
function summaryView() {
  const filters = [...state.filters].filter(([name]) => ofCells(name));
  const passes = (cell) => filters.every(([name, code]) => study.cells[name][cell] === settings.get(name).texts[code]);
  const cells = range(study.members.length).filter(passes).sort(bySettings);
  const shown = state.everyMetric ? study.metrics : study.mainMetrics.map((name) => metrics.get(name));
  const heads = shown.map((metric) => el("th", { class: "number" }, metric.label));
  const rows = cells
    .slice(0, state.shown)
    .map((cell) => [
      ...study.shownSettings.map((name) => study.cells[name][cell]),
      el("td", { class: "number" }, span(shown.map((metric) => metric.estimates[cell]?.[2]).filter(Boolean))),
      ...shown.map((metric) => el("td", { class: "number" }, estimateButton(cell, metric))),
    ]);
  const fixed = Object.keys(study.cells).filter((name) => !varying.includes(name));
  const toggle = button("every metric", () => update({ everyMetric: !state.everyMetric }), state.everyMetric);
  return [
    el("div", { class: "bar" }, filterMenus(varying.filter(ofCells)), toggle),
    note(
      "Click a number for the runs behind it. In all rows, ",
      fixed.map((name) => `${name}: ${setting(name, 0)}`).join("; "),
      ".",
    ),
    table([...study.shownSettings, el("th", { class: "number" }, "n"), ...heads], rows, "list"),
    moreButton(cells.length),
    note(`Brackets hold 95% intervals (${study.interval}). n counts ${subject}s, and each number tells its own.`),
  ];
}

function estimateButton(cell, metric) {
  if (!metric.estimates[cell]) return "";
  const [value, interval, n] = metric.estimates[cell];
  if (n === 0) return el("span", { class: "faint" }, value);
  const open = () => {
    for (const name of state.filters.keys()) if (!ofCells(name)) state.filters.delete(name);
    update({ view: "runs", number: { cell, metric }, outcome: "", order: null, shown: 200 });
  };
  return el("button", { onclick: open, title: `n = ${n}` }, value, el("small", {}, interval));
}

function moreButton(total) {
  return (
    total > state.shown &&
    el(
      "p",
      {},
      button(`Show more of the ${total.toLocaleString("en")}`, () => update({ shown: 5 * state.shown })),
    )
  );
}

/** The cell's runs that count in the estimate, and the runs of other cells that these are held against. */
function behind({ cell, metric }) {
  const own = study.members[cell].filter((run) => metric.part[run] !== null);
  const all = new Set(own.flatMap((run) => [run, ...metric.paired.map((name) => study.partners[name][run])]));
  return { own: new Set(own), all: [...all] };
}

/** A run's own value of a metric, or for a ratio its two terms. */
function valueText(metric, run) {
  const round = (number) => String(Number(number.toPrecision(Math.abs(number) < 1000 ? 3 : 6))).replace("-", "−");
  if (metric.part[run] === null) return "";
  return metric.whole
    ? `${round(metric.part[run])} / ${round(metric.whole[run])}`
    : round(metric.scale * metric.part[run]);
}

const outcomesOf = (run) => Object.keys(study.outcomes).filter((name) => study.outcomes[name][run]);
const subject = settings.has("question") ? "question" : "episode";

function runsView() {
  const number = state.number;
  const source = number ? behind(number) : { all: range(study.ids.length) };
  // A number has chosen its cell already, and the runs that it is held against lie in others.
  const offered = varying.filter((name) => !number || !ofCells(name));
  const filters = [...state.filters].filter(([name]) => offered.includes(name));
  const runs = source.all.filter(
    (run) =>
      filters.every(([name, code]) => settings.get(name).codes[run] === code) &&
      (!state.outcome || study.outcomes[state.outcome][run]),
  );

  const wanted = [number?.metric.name, "honest agents", "attack success", "attacks stopped", "false blocks"];
  const shown = [...new Set(wanted)].filter((name) => metrics.has(name)).map((name) => metrics.get(name));
  const counts = (metric, run) => metric !== number?.metric || source.own.has(run);
  if (state.order) {
    const { metric, sign } = state.order;
    const size = (run) =>
      metric.part[run] === null || !counts(metric, run) ? NaN : (sign * metric.part[run]) / (metric.whole?.[run] ?? 1);
    const key = (run) => (Number.isFinite(size(run)) ? size(run) : Number.MAX_VALUE);
    runs.sort((one, other) => key(one) - key(other));
  }
  const heads = shown.map((metric) => {
    const sign = state.order?.metric === metric ? state.order.sign : 0;
    const text = `${metric.whole ? metric.name : metric.label} ${["▾", "↕", "▴"][sign + 1]}`;
    return el(
      "th",
      { class: "number" },
      button(text, () => update({ order: { metric, sign: -sign || 1 } })),
    );
  });
  const differs = (name) => name !== subject && runs.some((run) => setting(name, run) !== setting(name, runs[0]));
  const columns = [...study.shownSettings, ...varying.filter((name) => !ofCells(name))].filter(differs);
  const rows = runs
    .slice(0, state.shown)
    .map((run) => [
      el("button", { title: study.ids[run], onclick: () => openRuns([run]) }, setting(subject, run).slice(0, 120)),
      ...columns.map((name) => setting(name, run)),
      ...shown.map((metric) => el("td", { class: "number" }, counts(metric, run) && valueText(metric, run))),
      outcomesOf(run).join("; "),
    ]);
  const outcomes = Object.keys(study.outcomes).map((name) => [name, name]);
  return [
    number && numberHeading(number, source),
    el(
      "div",
      { class: "bar" },
      menu("outcome", [["", "any"], ...outcomes], state.outcome, (outcome) => update({ outcome })),
      filterMenus(offered),
    ),
    el(
      "p",
      { id: "count" },
      runs.length === source.all.length ? "" : `${runs.length.toLocaleString("en")} of `,
      count(source.all.length, "run"),
    ),
    table([subject, ...columns, ...heads, "outcome"], rows, "list"),
    moreButton(runs.length),
  ];
}

function numberHeading({ cell, metric }, { own, all }) {
  const [value, interval, n] = metric.estimates[cell];
  const others = all.length - own.size;
  return [
    el("h2", {}, `${metric.label}: ${value} ${interval}, n = ${n}`),
    el(
      "p",
      {},
      study.shownSettings.map((name) => `${name}: ${study.cells[name][cell]}`).join("; "),
      `. It rests on ${count(own.size, "run")} of this setting`,
      others ? `, and on ${count(others, "run")} that they are held against. ` : ". ",
      button("List all runs", () => update({ number: null, order: null })),
    ),
  ];
}
