// The evaluation's summary and its table of scenes, from drive/evaluation/report.py.

const PAGE = 500; // rows added at a time, so that a whole data set stays quick to sort
const LABELS = {
  scene: "Scene",
  n: "Episodes",
  score: "Score",
  scene_score: "Mean over scenes",
  completion_rate: "Reached goal",
  collision_rate: "Collided",
  at_fault_collision_rate: "At fault",
  offroad_rate: "Off-road",
  red_light_rate: "Red light",
  stop_sign_rate: "Stop sign",
  incidents_per_km: "Incidents per km",
  collisions_per_km: "Collisions per km",
  offroad_per_km: "Off\u2011road per km",
  log_displacement: "Metres from log",
  episode_return: "Return",
  episode_length: "Steps",
};
const TROUBLES = { collision: "Collision", offroad: "Off-road", missed: "Missed goal" };

const report = JSON.parse(byId("data").textContent);
const view = { key: "score", sign: 1, shown: PAGE };

function format(key, value) {
  if (value === null) return "–";
  if (key.endsWith("_rate")) return `${(100 * value).toFixed(1)}%`;
  return value.toFixed(key === "n" ? 0 : key === "episode_length" ? 1 : key.endsWith("score") ? 3 : 2);
}

function againstBaseline({ baseline, difference }, key) {
  if (!difference || difference[key] === null) return [];
  const signed = (value) => (value < 0 ? "" : "+") + format(key, value);
  const range = difference.intervals[key]?.map(signed).join(" to ") ?? "";
  return [`${signed(difference[key])} against ${baseline.policy}`, range];
}

function showSummary({ summary, headlines }) {
  const counts = `${summary.n.toLocaleString("en")} episodes in ${summary.scenes.toLocaleString("en")} scenes`;
  byId("about").textContent = `${counts}, seed ${summary.seed}. Ranges are 95% intervals over scenes.`;
  for (const key of headlines) {
    const range = summary.intervals[key]?.map((end) => format(key, end)).join(" to ") ?? "";
    const parts = [element("dt", {}, LABELS[key]), element("dd", {}, format(key, summary[key]))];
    const notes = [range, ...againstBaseline(summary, key)].map((text) => element("dd", { className: "faint" }, text));
    byId("headlines").append(element("div", { title: key }, ...parts, ...notes));
  }
  const skipped = Object.entries(summary.skipped);
  byId("skipped").hidden = !skipped.length;
  byId("skipped").firstChild.textContent = `${skipped.length} scenes skipped`;
  for (const [scene, why] of skipped) byId("skipped").lastChild.append(element("li", {}, `${scene}: ${why}`));
}

function command({ flag, replay }) {
  const opening = replay ? ` --follow ${replay.follow} --step ${replay.step}` : "";
  return `${report.command} ${flag}${opening} --out replay.html`;
}

function sceneRow(scene) {
  const { replay } = scene;
  const link = replay ? element("a", { href: replay.file }, `${TROUBLES[replay.kind]}, step ${replay.step}`) : "";
  const figures = report.columns.map((key) => {
    const className = key === "score" ? "score" : scene[key] ? "" : "zero";
    const style = key === "score" ? `--share: ${100 * scene.score}%` : "";
    return element("td", { className, style }, format(key, scene[key]));
  });
  const cell = element("td", { colSpan: 3 + figures.length }, element("code", {}, command(scene)));
  const detail = element("tr", {}, cell);
  const toggle = element("button", { title: "The command that plays this run again" }, "Command");
  const name = element("td", { title: scene.scene }, scene.scene);
  const [score, ...others] = figures;
  const row = element("tr", {}, name, score, element("td", {}, link), element("td", {}, report.command ? toggle : ""), ...others);
  toggle.onclick = () => (detail.isConnected ? detail.remove() : row.after(detail));
  return row;
}

function compare(a, b) {
  const [first, second] = [a[view.key], b[view.key]];
  if (first === null || second === null) return (first === null) - (second === null);
  return view.sign * (view.key === "scene" ? first.localeCompare(second, "en", { numeric: true }) : first - second);
}

function showScenes() {
  const wanted = byId("filter").value.toLowerCase();
  const scenes = report.scenes.filter(({ scene }) => scene.toLowerCase().includes(wanted)).sort(compare);
  byId("scenes").tBodies[0].replaceChildren(...scenes.slice(0, view.shown).map(sceneRow));
  byId("more").hidden = scenes.length <= view.shown;
  byId("more").textContent = `Show more (${view.shown} of ${scenes.length})`;
  for (const heading of byId("scenes").tHead.rows[0].cells) {
    heading.ariaSort = heading.title !== view.key ? null : view.sign > 0 ? "ascending" : "descending";
  }
}

function sortableHeading(key) {
  const onclick = () => {
    const worstIsLow = ["scene", "score", "completion_rate", "episode_return"].includes(key);
    Object.assign(view, { key, sign: view.key === key ? -view.sign : worstIsLow ? 1 : -1 });
    showScenes();
  };
  return element("th", { title: key }, element("button", { onclick }, LABELS[key]));
}

const plainHeadings = ["Replay", "Reproduce"].map((text) => element("th", {}, text));
const headings = ["scene", ...report.columns].map(sortableHeading);
byId("scenes").tHead.rows[0].append(...headings.slice(0, 2), ...plainHeadings, ...headings.slice(2));
byId("filter").oninput = showScenes;
byId("more").onclick = () => {
  view.shown += PAGE;
  showScenes();
};
showSummary(report);
showScenes();
