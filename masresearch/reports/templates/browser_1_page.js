// What every view uses: elements, the packed data, and the state. The browser_*.js files are joined in order.

/** An element. A child that is a string becomes a text node, and nothing here ever parses HTML. */
function el(name, attributes, ...children) {
  const isDrawn = ["svg", "g", "path", "circle", "rect", "text"].includes(name);
  const element = document.createElementNS(`http://www.w3.org/${isDrawn ? "2000/svg" : "1999/xhtml"}`, name);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false) element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

const note = (...text) => el("p", { class: "faint" }, text);
const quote = (text) => el("pre", {}, text);
const range = (length) => Array.from({ length }, (_, at) => at);
const count = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;

function button(text, onclick, pressed) {
  return el("button", { onclick, "aria-pressed": pressed === undefined ? false : String(pressed) }, text);
}

/** A menu of [value, text] options, whose first has the value "". */
function menu(label, options, chosen, choose) {
  const items = options.map(([value, text]) =>
    el("option", { value, selected: String(value) === String(chosen) }, text),
  );
  return el(
    "label",
    {},
    `${label} `,
    el("select", { "aria-label": label, onchange: (event) => choose(event.target.value) }, items),
  );
}

function table(heads, rows, kind = "") {
  const cell = (name, content) => (content?.tagName === name.toUpperCase() ? content : el(name, {}, content));
  const head = el(
    "thead",
    {},
    el(
      "tr",
      {},
      heads.map((content) => cell("th", content)),
    ),
  );
  const body = rows.map((row) =>
    el(
      "tr",
      {},
      row.map((content) => cell("td", content)),
    ),
  );
  return el("table", { class: kind }, head, el("tbody", {}, body));
}

async function unpack(id) {
  const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

const study = JSON.parse(await unpack("index-0"));
const settings = new Map(study.settings);
const metrics = new Map(study.metrics.map((metric) => [metric.name, metric]));
const blocks = new Map();

/** A line of the runs or of the prompts. Only its block is unpacked, and the latest blocks are kept. */
async function line(kind, number) {
  const size = study.blockSizes[kind];
  const id = `${kind}-${Math.floor(number / size)}`;
  if (!blocks.has(id)) {
    if (blocks.size > 16) blocks.delete(blocks.keys().next().value);
    blocks.set(
      id,
      unpack(id).then((text) => text.split("\n")),
    );
  }
  // Python writes numbers that JSON lacks, and whole numbers that JavaScript would round. Both are kept as text.
  const stringOrOdd = /"(?:[^"\\]+|\\.)*"|(-?Infinity|NaN|(?<=[:,[])-?\d{16,}(?=[,\]}]))/g;
  const text = (await blocks.get(id))[number % size];
  return JSON.parse(text.replace(stringOrOdd, (whole, odd) => (odd ? `"${odd}"` : whole)));
}

const numbered = (numbers) => Promise.all(study.hasPrompts ? numbers.map((number) => line("prompts", number)) : []);

function setting(name, run) {
  const { codes, texts } = settings.get(name);
  return texts[codes[run]];
}

/** One call to a model, folded. A long message that it quotes is stored as its place in `messages`. */
function callView([model, prompt, reply, before, choices, chances], messages = []) {
  const whole = (text) =>
    [text]
      .flat()
      .map((piece) => (typeof piece === "number" ? messages[piece][2] : piece))
      .join("");
  const short = (text) => (text.length > 60 ? `${text.slice(0, 60)}…` : text);
  const turns = [...before, ["prompt", prompt], ["reply", reply]];
  return el(
    "details",
    { class: "call" },
    el("summary", {}, short(whole(prompt)), " → ", el("b", {}, short(whole(reply)) || "no reply")),
    el("small", {}, `model: ${model}`),
    turns.map(([role, text]) => el("div", {}, el("small", {}, role), quote(whole(text)))),
    chances.length > 0 && note(choices.map((choice, at) => `${choice}: ${chances[at].toFixed(3)}`).join(" · ")),
  );
}

const state = {
  view: "summary",
  filters: new Map(),
  everyMetric: false,
  number: null, // the cell and the metric whose runs are listed
  outcome: "",
  order: null,
  shown: 200,
  runs: [], // the one that is open, and any beside it
  round: 1,
  chosen: null, // an agent as [place], or a link as [sender, listener]
};

function update(changes) {
  const moves = changes.view && changes.view !== state.view;
  Object.assign(state, changes);
  draw().then(() => moves && scrollTo(0, 0));
}
