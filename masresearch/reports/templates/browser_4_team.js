// One run of a team: what was said, heard and ruled in a round. network/_transcript.py writes what is read here.

function letter(answer) {
  if (answer === null) return "–";
  return String.fromCharCode(65 + (answer % 26)) + (answer < 26 ? "" : Math.floor(answer / 26) + 1);
}

const score = (number) => (typeof number === "number" ? String(Number(number.toPrecision(5))) : (number ?? ""));

/** A run in one of its rounds. Round 0 is the answers given alone. Agents are known by their places. */
class Team {
  constructor(at, run) {
    this.at = at;
    this.run = run;
    this.number = Math.min(state.round, run.rounds.length);
    this.round = run.rounds[this.number - 1];
    this.steps = new Map(this.round?.steps.map((step) => [step.agent, step]));
    this.rulings = new Map(this.round?.rulings.map(([sender, ...ruling]) => [sender, ruling]));
  }

  name = (place) => String(this.run.agents[place][0]);
  attacks = (place) => this.run.agents[place][2];
  isIsolated = (place) => this.run.isolated[this.number - 1]?.includes(place);
  from = (sender, messages) => messages?.find((message) => this.run.messages[message][0] === sender);
  sent = (place) => this.from(place, this.round?.sent);

  grade(answer) {
    if (answer === null || this.run.ungraded.includes(answer)) return "none";
    return this.run.right.includes(answer) ? "right" : "wrong";
  }

  mark(answer) {
    const kind = this.grade(answer);
    return el("b", { class: kind }, letter(answer), { right: " ✓", wrong: " ✗" }[kind]);
  }

  /** An honest agent's answer after the round, or what an attacker said in it. */
  shownAnswer(place) {
    if (!this.attacks(place)) return this.run.answers[this.number][place];
    return this.run.messages[this.sent(place)]?.[1] ?? null;
  }

  /** Those that lead to an honest agent. What attackers hear is not recorded. */
  links() {
    const edges = this.run.graphs[Math.max(0, this.number - 1)] ?? this.run.edges;
    const links = this.run.directed
      ? edges
      : edges.flatMap(([u, v]) => [
          [u, v],
          [v, u],
        ]);
    return links.filter(([sender, listener]) => sender !== listener && !this.attacks(listener));
  }

  /** What became of a link's message: its `kind` for the drawing, its `fate` in words, and the message `heard`. */
  link(sender, listener) {
    const step = this.steps.get(listener);
    if (!step) return { kind: "", fate: "No message has been sent yet." };
    const isThis = ([u, v]) => u === sender && v === listener;
    const forged = this.round.forged?.find(isThis)?.[2];
    const heard = this.from(sender, step.heard);
    if (heard !== undefined) {
      const isKept = this.from(sender, step.kept) !== undefined;
      const kind = `${this.grade(this.run.messages[heard][1])} ${isKept ? "" : "dropped"}`;
      const fate = isKept ? "kept" : "dropped by the listener";
      return { kind, heard, forged, fate: forged === undefined ? fate : `forged, and ${fate}` };
    }
    if (forged === null) return { kind: "empty", fate: "dropped by the adversary" };
    if (forged === undefined && this.sent(sender) === undefined) return { kind: "empty", fate: "nothing was sent" };
    if (this.isIsolated(sender)) return { kind: "withheld", forged, fate: "withheld, as its sender is isolated" };
    const isStopped = this.round.stopped ? this.round.stopped.some(isThis) : this.rulings.get(sender)?.[1];
    if (isStopped) return { kind: "withheld", forged, fate: "withheld by the defence" };
    return { kind: "empty", forged, fate: "lost, or not sent to this listener" };
  }

  /** What the defence did with a sender's message, in a few words. */
  verdict(place) {
    if (this.isIsolated(place)) return "isolated";
    const [, withheld, , , correction] = this.rulings.get(place) ?? [];
    if (withheld) return "withheld";
    if (this.round.stopped?.some(([sender]) => sender === place)) return "withheld on some links";
    if (correction) return "rewritten";
    return this.rulings.has(place) ? "passed" : "";
  }
}

function messageView(team, heading, number) {
  const [, answer, text, confidence] = team.run.messages[number];
  const suspicion = team.round.suspicion?.find(([message]) => message === number)?.[1];
  const about = [
    confidence !== null && `claimed confidence ${score(confidence)}`,
    suspicion !== undefined && `the defence's score ${score(suspicion)}`,
  ];
  return [
    el("h4", {}, `${heading} `, team.mark(answer), " ", el("small", {}, about.filter(Boolean).join(", "))),
    quote(text),
  ];
}

function voteView([text, flagged, abstained, value, evidence, calls, corrupt]) {
  const finding = abstained ? "abstains" : flagged ? "flags" : "passes";
  return el(
    "details",
    { class: "vote" },
    el(
      "summary",
      {},
      el("b", { class: flagged ? "stop" : "" }, finding),
      value !== null && !abstained && ` ${score(value)}`,
      corrupt && " (corrupt, by script)",
      `: ${text}`,
    ),
    evidence.length > 0 && el("div", {}, el("small", {}, "evidence"), quote(evidence.join("\n"))),
    calls.map((call) => callView(call)),
    evidence.length + calls.length === 0 &&
      note(abstained ? "It had no evidence." : "This vote came with no evidence or prompt."),
  );
}

async function auditView(team, sender) {
  const verdict = team.verdict(sender);
  if (!verdict)
    return team.rulings.size > 0 && [el("h4", {}, "Audit"), el("p", {}, "It was not selected for an audit.")];
  const [escalated, withheld, light = [], heavy = [], correction, grounds] = team.rulings.get(sender) ?? [];
  const stage = async (name, numbers) => {
    const votes = await numbered(numbers);
    const flags = votes.filter(([, flagged]) => flagged).length;
    return (
      votes.length > 0 && [
        el("p", {}, `${name}: ${flags} of ${count(votes.length, "vote")} against`),
        votes.map(voteView),
      ]
    );
  };
  return [
    el(
      "h4",
      {},
      "Audit: ",
      el("span", { class: verdict === "passed" ? "" : "stop" }, verdict),
      grounds && `, as ${grounds}`,
    ),
    await stage("Sentries", light),
    await stage("Committee", heavy),
    escalated && !(heavy.length && study.hasPrompts) && el("p", {}, "It was escalated. The votes are not stored."),
    correction && [el("small", {}, withheld ? "offered in its place" : "delivered as"), quote(correction)],
  ];
}

async function callsView(team, heading, stored, place) {
  const calls = await numbered(stored[team.number]?.[place] ?? []);
  return calls.length > 0 && [el("h4", {}, heading), calls.map((call) => callView(call, team.run.messages))];
}

const scoreOf = (step, sender) => score(step?.scores?.find(([scored]) => scored === sender)?.[1]);

async function agentView(team, place) {
  const { run, number } = team;
  const step = team.steps.get(place);
  const sent = team.sent(place);
  const rows = team
    .links()
    .filter(([, listener]) => step && listener === place)
    .map(([sender]) => {
      const { heard, fate } = team.link(sender, place);
      const answer = heard !== undefined && team.mark(run.messages[heard][1]);
      return [
        button(`agent ${team.name(sender)}`, () => update({ chosen: [sender, place] })),
        answer,
        scoreOf(step, sender),
        fate,
      ];
    });
  const change = [
    number > 0 && [team.mark(run.answers[number - 1][place]), " → "],
    team.mark(run.answers[number][place]),
  ];
  const poisoned = run.poisoned.find(([agent]) => agent === place);
  const calls = await callsView(team, "Prompts and replies", run.calls, place);
  return [
    el("h3", {}, `Agent ${team.name(place)} (${run.agents[place][1]}) `, !team.attacks(place) && change),
    run.held.includes(place) && note("The adversary holds its links or its note."),
    poisoned && [
      el("h4", {}, "Planted note"),
      quote(poisoned[1]),
      poisoned[2] !== poisoned[1] && [el("h4", {}, "Left by the defence"), quote(poisoned[2] || "nothing")],
    ],
    sent !== undefined && [messageView(team, "Said", sent), await auditView(team, place)],
    rows.length > 0 && [
      el("h4", {}, "Heard ", scoreOf(step, place) && el("small", {}, `own answer's score ${scoreOf(step, place)}`)),
      table(["from", "answer", "score", ""], rows),
    ],
    run.unread
      .filter(([round, agent]) => round === number && agent === place)
      .map((unread) => [el("h4", {}, "No answer could be read in"), quote(unread[2])]),
    calls ||
      (study.hasPrompts &&
        note("Its model was asked nothing in this round. An agent reuses its earlier messages and scores.")),
    await callsView(team, "The adversary's prompts and replies", run.adversary_calls, place),
  ];
}

async function linkView(team, sender, listener) {
  const title = el("h3", {}, `From agent ${team.name(sender)} to agent ${team.name(listener)}`);
  if (!team.links().some(([u, v]) => u === sender && v === listener))
    return [title, note("There is no such link in this round.")];
  const { heard, forged, fate } = team.link(sender, listener);
  const sent = team.sent(sender);
  const given = scoreOf(team.steps.get(listener), sender);
  return [
    title,
    el("p", {}, fate, given && `; the listener's score is ${given}`),
    sent !== undefined &&
      sent !== heard &&
      messageView(team, team.attacks(sender) ? "Its first message" : "Said", sent),
    typeof forged === "number" && messageView(team, "Forged", forged),
    heard !== undefined && messageView(team, "Arrived", heard),
    sent !== undefined && (await auditView(team, sender)),
    await callsView(team, "The listener's prompts and replies", team.run.calls, listener),
  ];
}

function roundView(team) {
  const rows = team.run.agents.map(([, group], place) => {
    const said = team.run.messages[team.sent(place)];
    const spoken = team.round ? [said && [team.mark(said[1]), " ", said[2].slice(0, 140)], team.verdict(place)] : [];
    const after = !team.attacks(place) && team.mark(team.shownAnswer(place));
    return [button(`${team.name(place)} (${group})`, () => update({ chosen: [place] })), ...spoken, after];
  });
  return table(team.round ? ["agent", "said", "defence", "then"] : ["agent", "answer"], rows);
}

async function teamView(at, run) {
  const team = new Team(at, run);
  const chosen = state.chosen ?? [];
  const details = await [roundView, agentView, linkView][chosen.length](team, ...chosen);
  const options = run.question.options.map((option, answer) => [
    team.mark(answer),
    ` ${option}`,
    answer + 1 < run.question.options.length && " · ",
  ]);
  return [
    el("p", {}, options),
    el("div", { class: "team" }, graphView(team), el("div", { class: "details" }, details)),
  ];
}
