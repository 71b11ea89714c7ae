// One run or two side by side, and the page around the three views.

function openRuns(runs) {
  update({ view: "run", runs, round: 1, chosen: null });
}

/** The settings in which a run differs from others with its question and placement. */
function nameAmong(run, others) {
  const differs = (name) => others.some((other) => setting(name, other) !== setting(name, run));
  return study.shownSettings
    .filter(differs)
    .map((name) => `${name}: ${setting(name, run)}`)
    .join("; ");
}

async function paneView(at, run, peers) {
  let body = el("p", {}, "This run has no transcript, as no agent played it.");
  if (study.errors[at])
    body = [el("p", { class: "stop" }, "A call failed, so this run has no transcript."), quote(study.errors[at])];
  if (run) body = await (run.rounds ? teamView : episodeView)(at, run);
  const accuracy = metrics.has("honest agents") && valueText(metrics.get("honest agents"), at);
  const facts = [accuracy && `${accuracy}% of the honest agents end right`, ...outcomesOf(at), `run ${study.ids[at]}`];
  return el(
    "section",
    { class: "pane" },
    el("h3", {}, nameAmong(at, peers)),
    note(facts.filter(Boolean).join("; ")),
    el("div", {}, body),
  );
}

async function runView() {
  const [first, second] = state.runs;
  const peers = range(study.ids.length).filter((run) => study.starts[run] === study.starts[first]);
  const stored = await Promise.all(state.runs.map((at) => study.lines[at] !== null && line("runs", study.lines[at])));
  const rounds = Math.max(...stored.map((run) => run.rounds?.length ?? -1));
  const steps = range(rounds + 1).map((round) =>
    button(round ? `Round ${round}` : "Alone", () => update({ round }), round === state.round),
  );
  const others = peers.filter((run) => run !== first).map((run) => [run, nameAmong(run, peers)]);
  const beside = (run) => update({ runs: run === "" ? [first] : [first, Number(run)] });
  const shared = varying.filter(
    (name) =>
      name !== subject && setting(name, first) && peers.every((run) => setting(name, run) === setting(name, first)),
  );
  return [
    el("h2", {}, setting(subject, first)),
    note(shared.map((name) => `${name}: ${setting(name, first)}`).join("; ")),
    el(
      "div",
      { class: "bar" },
      steps.length > 0 && el("span", {}, steps),
      others.length > 0 && menu("Compare with", [["", "nothing"], ...others], second ?? "", beside),
    ),
    rounds > 0 &&
      note(
        "Click an agent or a link. A circle is an honest agent with its answer after the round, a square is an attacker, and a dark one is wrong. ",
        "A thick arrow brings a wrong answer, a dashed line was withheld, and a dotted arrow was dropped by its listener.",
      ),
    el("div", { class: "panes" }, await Promise.all(state.runs.map((at, side) => paneView(at, stored[side], peers)))),
  ];
}

function headerView() {
  const sources = settings.get("source") ?? settings.get("kind");
  const unreal = sources.texts
    .filter((source) => source !== "live")
    .map((source) => (source === "obedient" ? "scripted" : source));
  const hasOthers = sources.texts.length > unreal.length;
  const tab = (view, text) => button(text, () => update({ view, shown: 200 }), state.view === view);
  return [
    el("h1", {}, study.name),
    el("span", { class: "faint" }, count(study.ids.length, "run")),
    unreal.length > 0 &&
      el("span", { class: "badge" }, `${hasOthers ? "some agents" : "agents"}: ${unreal.join(", ")}`),
    settings.has("adversary") && el("span", { class: "faint" }, "the attackers' strategies are scripted"),
    !study.complete && el("span", { class: "badge" }, "unfinished: a call failed, or the budget ran out"),
    !study.hasPrompts && el("span", { class: "badge" }, "stored without prompts and votes"),
    el("nav", {}, tab("summary", "Summary"), tab("runs", "Runs"), state.runs.length > 0 && tab("run", "Run")),
  ];
}

let latest = 0;

async function draw() {
  const mine = ++latest;
  const views = { summary: summaryView, runs: runsView, run: runView };
  let content;
  try {
    content = await views[state.view]();
  } catch (error) {
    content = el("p", { class: "stop", role: "alert" }, `This cannot be shown: ${error.message}`);
  }
  if (mine !== latest) return; // a later click is being drawn
  const nameOf = (element) => element.getAttribute("aria-label") ?? element.textContent;
  const focused = document.activeElement === document.body ? null : nameOf(document.activeElement);
  document.querySelector("header").replaceWith(el("header", {}, headerView()));
  document.querySelector("main").replaceWith(el("main", {}, content));
  [...document.querySelectorAll("button, select, [tabindex]")]
    .find((each) => nameOf(each) === focused)
    ?.focus({ preventScroll: true });
}

// page.html#RUN opens that run, and page.html#RUN,RUN two side by side.
const linked = location.hash
  .slice(1)
  .split(",", 2)
  .map((id) => study.ids.indexOf(id))
  .filter((run) => run >= 0);
if (linked.length > 0) openRuns(linked.filter((run) => study.starts[run] === study.starts[linked[0]]));
else draw();
