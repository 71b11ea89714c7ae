// A team's graph in one round.

const WIDTH = 400;
const HEIGHT = 300;

/** A circle, which a sparse graph then leaves: its nodes move until their distances are like those along its edges. */
function layout(size, edges, isFixed) {
  const places = range(size).map((at) => [Math.sin((2 * Math.PI * at) / size), -Math.cos((2 * Math.PI * at) / size)]);
  const hops = isFixed && size <= 60 && edges.length <= 2 * size && distances(size, edges);
  for (let step = 0; hops && size > 2 && step < 200; step++) {
    for (const u of range(size)) {
      const sum = [0, 0];
      let weights = 0;
      for (const v of range(size).filter((other) => other !== u)) {
        const apart = Math.hypot(places[u][0] - places[v][0], places[u][1] - places[v][1]) || 1;
        const weight = hops[u][v] ** -2;
        for (const axis of [0, 1])
          sum[axis] += weight * (places[v][axis] + (hops[u][v] * (places[u][axis] - places[v][axis])) / apart);
        weights += weight;
      }
      // A slight pull to the start keeps a chain from straightening into a line of crowded nodes.
      const start = [Math.sin((2 * Math.PI * u) / size), -Math.cos((2 * Math.PI * u) / size)];
      places[u] = sum.map((total, axis) => (total + 0.02 * start[axis]) / (weights + 0.02));
    }
  }
  const fitted = [WIDTH, HEIGHT].map((side, axis) => {
    const values = places.map((place) => place[axis]);
    const least = Math.min(...values);
    const span = Math.max(...values) - least;
    return values.map((value) => (span < 1e-6 ? side / 2 : 34 + ((side - 68) * (value - least)) / span));
  });
  return range(size).map((at) => [fitted[0][at], fitted[1][at]]);
}

/** How many edges lie between any two nodes, or null if the graph falls apart. */
function distances(size, edges) {
  const hops = range(size).map((u) => range(size).map((v) => (u === v ? 0 : Infinity)));
  for (const [u, v] of edges) if (u !== v) hops[u][v] = hops[v][u] = 1;
  for (const via of range(size)) {
    for (const u of range(size))
      for (const v of range(size)) hops[u][v] = Math.min(hops[u][v], hops[u][via] + hops[via][v]);
  }
  return hops[0].includes(Infinity) ? null : hops;
}

function clickable(kind, label, chosen, ...children) {
  const isChosen = String(chosen) === String(state.chosen);
  const onclick = () => update({ chosen: isChosen ? null : chosen });
  const onkeydown = (event) => event.key === "Enter" && onclick();
  const attributes = { class: `${kind} ${isChosen ? "chosen" : ""}`, role: "button", "aria-label": label, tabindex: 0 };
  return el("g", { ...attributes, onclick, onkeydown }, children);
}

function graphView(team) {
  const run = team.run;
  const changes = run.graphs.length > 0 && setting("graph", team.at).includes("changing");
  const places = layout(run.agents.length, run.edges, !changes);
  const radius = Math.max(4, Math.min(13, 220 / run.agents.length));
  const links = team.links().map(([sender, listener]) => {
    const [x, y] = places[sender];
    const [dx, dy] = [places[listener][0] - x, places[listener][1] - y];
    const end = Math.hypot(dx, dy) - radius - 4;
    const { kind } = team.link(sender, listener);
    const isAside = state.chosen && !state.chosen.every((place) => place === sender || place === listener);
    const shaft = `M${radius + 2} 3H${end}`;
    const head = kind === "withheld" ? `M${end} -1v8` : `M${end} 3l-6 -2.2v4.4z`;
    const paths = [
      el("path", { class: "shaft", d: shaft }),
      team.round && el("path", { d: head }),
      el("path", { class: "target", d: shaft }),
    ];
    const turned = el(
      "g",
      { transform: `translate(${x} ${y}) rotate(${(180 * Math.atan2(dy, dx)) / Math.PI})` },
      paths,
    );
    const label = `link from ${team.name(sender)} to ${team.name(listener)}`;
    return clickable(`link ${kind} ${isAside ? "aside" : ""}`, label, [sender, listener], turned);
  });
  const agents = places.map(([x, y], place) => {
    const answer = team.shownAnswer(place);
    const square = { x: x - radius, y: y - radius, width: 2 * radius, height: 2 * radius };
    return clickable(
      `agent ${team.grade(answer)} ${team.isIsolated(place) ? "isolated" : ""}`,
      `agent ${team.name(place)}`,
      [place],
      el("circle", { class: "ring", cx: x, cy: y, r: 1.55 * radius }),
      team.attacks(place)
        ? el("rect", { class: "shape", ...square })
        : el("circle", { class: "shape", cx: x, cy: y, r: radius }),
      radius > 7 && el("text", { class: "answer", x, y }, letter(answer)),
      radius > 7 &&
        el(
          "text",
          { class: "name", x, y: y + (y < HEIGHT / 2 - 1 ? -1 : 1) * (radius + 13) },
          team.name(place).slice(0, 12),
        ),
    );
  });
  return el("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}` }, links, agents);
}
