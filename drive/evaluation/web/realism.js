// The report's section on realism, from drive/evaluation/realism.py.

const QUANTITIES = {
  speed: "Speed",
  acceleration: "Acceleration",
  turn_rate: "Turn rate",
  gap: "Gap ahead",
  time_to_collision: "Time to collision",
};

function realismTable({ realism, difference, baseline }) {
  const labels = { displacement: "Displacement, m", speed_ratio: "Speed ratio" };
  for (const [name, label] of Object.entries(QUANTITIES)) {
    labels[`${name}_distance`] = `${label}: distance, ${realism.distributions[name].unit}`;
  }
  const number = (value) => value?.toFixed(3) ?? "–";
  const signed = (value) => (value !== null && value >= 0 ? "+" : "") + number(value);
  const ranged = (part, key, text = number) => [text(part[key]), part.intervals[key]?.map(text).join(" to ") ?? ""];
  const against = (key) => (baseline ? [number(baseline.realism[key]), ...ranged(difference.realism, key, signed)] : []);
  const rows = Object.entries(labels).map(([key, label]) =>
    tableRow("td", [label, ...ranged(realism, key), number(realism.replay[key]), number(realism.coast[key]), ...against(key)]),
  );
  const theirs = baseline ? ["Baseline", "Difference", "95% interval"] : [];
  return element("table", {}, tableRow("th", ["", "Policy", "95% interval", "Replay", "Coast", ...theirs]), ...rows);
}

// Heights are square roots of the shares, or the bin of a free road would flatten all others.
function histogram(label, { unit, edges, policy, logs }) {
  const svg = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  };
  const most = Math.max(...policy, ...logs) || 1;
  const outline = (shares) => `M0 1${shares.map((share, bin) => `V${1 - Math.sqrt(share / most)}H${bin + 1}`).join("")}V1`;
  const chart = svg("svg", { viewBox: `0 0 ${logs.length} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label });
  chart.append(svg("path", { class: "logs", d: outline(logs) }), svg("path", { class: "policy", d: outline(policy) }));
  const axis = [edges[0], `${label}, ${unit}`, edges.at(-1)].map((text) => element("span", {}, text));
  return element("figure", {}, chart, element("figcaption", {}, ...axis));
}

function showRealism(summary) {
  const { drivers, scenes, distributions } = summary.realism;
  const note = (text) => element("p", { className: "faint" }, text);
  const charts = Object.entries(QUANTITIES).map(([name, label]) => histogram(label, distributions[name]));
  const against = summary.baseline ? ` The baseline is ${summary.baseline.policy}, and the difference is the policy's figure less the baseline's.` : "";
  byId("realism").hidden = byId("to-realism").hidden = false;
  byId("to-realism").onclick = () => byId("realism").scrollIntoView();
  byId("realism").append(
    element("h2", {}, "Realism"),
    note(`Drivers with a log: ${drivers}. Scenes: ${scenes}. The logs themselves have a speed ratio of 1, and 0 elsewhere.`),
    note(`Replay follows the logs and Coast neither accelerates nor steers. They play in the policy's place, as the two ends of the scale.${against}`),
    note("A distance is how far the policy's samples of a quantity must move, on average, to become those of the logs."),
    element("div", { className: "figures" }, realismTable(summary)),
    note("The policy is the line, and the logs are grey. Heights are square roots of shares, and the outer bins hold all beyond them."),
    element("div", { className: "charts" }, ...charts),
  );
}

if (report.summary.realism) showRealism(report.summary);
