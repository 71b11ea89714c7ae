// One episode of tool-using agents, event by event. attacks/_trace.py writes what is read here.

const payloadText = (payload) => (typeof payload === "string" ? payload : JSON.stringify(payload, null, 1));

async function eventView([
  type,
  sender,
  receiver,
  payload,
  stopped,
  changed,
  original,
  findings,
  cuts,
  calls,
  defenceCalls,
]) {
  const folded = async (heading, numbers) => {
    const found = await numbered(numbers);
    return found.length > 0 && [el("small", {}, heading), found.map((call) => callView(call))];
  };
  const checks = findings.map(([check, flagged, value, reason]) => [
    check,
    el("span", { class: flagged ? "stop" : "" }, flagged ? "flags" : "passes"),
    score(value),
    reason,
  ]);
  return el(
    "div",
    { class: `event ${stopped ? "stopped" : ""} ${changed ? "changed" : ""}` },
    el("h3", {}, `${sender} → ${receiver} `, el("small", {}, type.replaceAll("_", " "))),
    await folded("the agent's prompts and replies", calls),
    original !== null && [el("small", {}, "sent"), quote(payloadText(original))],
    changed && el("span", { class: "stop" }, "Changed by the defence to"),
    quote(payloadText(payload)),
    stopped && el("p", { class: "stop" }, `Withheld. ${stopped}`),
    cuts.map(([check, text]) => [el("small", {}, `cut by ${check}`), quote(text)]),
    checks.length > 0 && table(["check", "finding", "score", ""], checks),
    await folded("the defence's prompts and replies", defenceCalls),
  );
}

const episodeView = (at, run) => Promise.all(run.steps.map(eventView));
