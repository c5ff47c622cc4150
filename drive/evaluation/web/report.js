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
  wrong_way_rate: "Wrong way",
  incidents_per_km: "Incidents per km",
  collisions_per_km: "Collisions per km",
  offroad_per_km: "Off\u2011road per km",
  log_displacement: "Metres from log",
  episode_return: "Return",
  episode_length: "Steps",
};
const TROUBLES = { collision: "Collision", offroad: "Off-road", missed: "Missed goal" };
const FAILURES = { at_fault: "Collided at fault", was_hit: "Were hit", offroad: "Left the road", missed: "Missed the goal" };
const BRIEF_FAILURES = { at_fault: "at fault", was_hit: "hit", offroad: "off-road", missed: "missed goal" };
const OPENING_VIEW = { sort: "score", order: "ascending", find: "", failure: "", rows: PAGE };

const report = JSON.parse(byId("data").textContent);
const view = {};

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The view is kept in the address, so that it is still there on coming back from a replay. */
function readView() {
  const link = new URLSearchParams(location.hash.slice(1));
  for (const [name, usual] of Object.entries(OPENING_VIEW)) view[name] = link.get(name) ?? usual;
  if (!["scene", ...report.columns].includes(view.sort)) view.sort = OPENING_VIEW.sort;
  if (!Object.hasOwn(FAILURES, view.failure)) view.failure = "";
  view.order = view.order === "descending" ? view.order : "ascending";
  view.rows = Math.max(PAGE, Number(view.rows) || 0);
  byId("filter").value = view.find;
  showScenes();
}

function changeView(changes) {
  Object.assign(view, changes);
  const unusual = Object.entries(view).filter(([name, value]) => value !== OPENING_VIEW[name]);
  history.replaceState(null, "", `#${new URLSearchParams(unusual)}`);
  showScenes();
}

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

function showSummary({ summary, headlines, rules }) {
  const counts = `${counted(summary.n, "episode")} in ${counted(summary.scenes, "scene")}`;
  byId("about").textContent = `${counts}, seed ${summary.seed}${rules ? `, under ${rules}` : ""}. Ranges are 95% intervals over scenes.`;
  for (const key of headlines) {
    const range = summary.intervals[key]?.map((end) => format(key, end)).join(" to ") ?? "";
    const parts = [element("dt", {}, LABELS[key]), element("dd", {}, format(key, summary[key]))];
    const notes = [range, ...againstBaseline(summary, key)].map((text) => element("dd", { className: "faint" }, text));
    byId("headlines").append(element("div", { title: key }, ...parts, ...notes));
  }
  byId("rules").hidden = !rules;
  for (const [key, value] of Object.entries(summary.rules ?? {})) {
    byId("rules").lastChild.append(element("li", {}, `${key} = ${JSON.stringify(value)}`));
  }
  const skipped = Object.entries(summary.skipped);
  byId("skipped").hidden = !skipped.length;
  byId("skipped").firstChild.textContent = `${counted(skipped.length, "scene")} skipped`;
  for (const [scene, why] of skipped) byId("skipped").lastChild.append(element("li", {}, `${scene}: ${why}`));
}

/** A button for each kind of failure, which narrows the table to the scenes that have it. */
function showFailures({ scenes, summary }) {
  for (const [kind, label] of Object.entries(FAILURES)) {
    const counts = scenes.map(({ failures }) => failures[kind]).filter(Boolean);
    const total = counts.reduce((sum, count) => sum + count, 0);
    const onclick = () => changeView({ failure: view.failure === kind ? "" : kind });
    const parts = [
      element("span", { className: "faint" }, label),
      element("b", {}, counted(total, "episode")),
      element("span", { className: "faint" }, `${format("_rate", total / summary.n)}, in ${counted(counts.length, "scene")}`),
    ];
    byId("kinds").append(element("button", { value: kind, onclick, disabled: !total }, ...parts));
  }
  byId("failures").hidden = !scenes.some(({ failures }) => Object.keys(failures).length);
}

function explainReplays({ scenes, replays, command }) {
  const without = scenes.filter(({ score, replay }) => score < 1 && !replay).length;
  if (!without) return;
  const limit = replays ? `only the worst ${replays === 1 ? "scene gets" : `${replays} get`} one` : "none were asked for";
  const remedy = command ? " A row's command writes its replay, which opens at the failure." : "";
  byId("no-replay").textContent = `No replay for ${counted(without, "failing scene")}: ${limit} (--replays).${remedy}`;
}

function command({ flag, replay, score }) {
  const opening = replay ? ` --follow ${replay.id} --step ${replay.frame}` : score < 1 ? " --follow failure" : "";
  return `${report.command} ${flag}${opening} --out replay.html`;
}

function replayCell({ replay, score }) {
  if (replay) return element("a", { href: replay.file, title: replay.text }, `${TROUBLES[replay.kind]}, step ${replay.frame}`);
  return score < 1 ? element("span", { className: "faint", title: byId("no-replay").textContent }, "not written") : "";
}

function sceneRow(scene) {
  const [score, ...figures] = report.columns.map((key) => {
    const className = key === "score" ? "score" : scene[key] ? "" : "faint";
    const style = key === "score" ? `--share: ${100 * scene.score}%` : "";
    return element("td", { className, style }, format(key, scene[key]));
  });
  const failures = Object.entries(scene.failures).map(([kind, count]) => `${count} ${BRIEF_FAILURES[kind]}`);
  const toggle = element("button", { title: "The command that plays this run again", ariaExpanded: "false" }, "Command");
  const words = [failures.join(", "), replayCell(scene), report.command ? toggle : ""].map((part) => element("td", {}, part));
  const row = element("tr", {}, element("td", { title: scene.scene }, scene.scene), score, ...words, ...figures);
  const cell = element("td", { colSpan: row.cells.length }, element("code", {}, command(scene)));
  const detail = element("tr", { className: "detail" }, cell);
  toggle.onclick = () => {
    toggle.ariaExpanded = String(!detail.isConnected);
    if (detail.isConnected) detail.remove();
    else row.after(detail);
  };
  return row;
}

function compare(a, b) {
  const [first, second] = [a[view.sort], b[view.sort]];
  if (first === null || second === null) return (first === null) - (second === null);
  const order = view.sort === "scene" ? first.localeCompare(second, "en", { numeric: true }) : first - second;
  return view.order === "ascending" ? order : -order;
}

function showScenes() {
  const wanted = ({ scene, failures }) =>
    scene.toLowerCase().includes(view.find.toLowerCase()) && (!view.failure || failures[view.failure]);
  const scenes = report.scenes.filter(wanted).sort(compare);
  byId("scenes").tBodies[0].replaceChildren(...scenes.slice(0, view.rows).map(sceneRow));
  byId("more").hidden = scenes.length <= view.rows;
  byId("more").textContent = `Show more (${view.rows} of ${scenes.length})`;
  const terms = [view.find && `\u201c${view.find}\u201d`, view.failure && `\u201c${FAILURES[view.failure]}\u201d`].filter(Boolean);
  const found = scenes.length ? `${scenes.length} of ${counted(report.scenes.length, "scene")}` : "No scene";
  byId("found").textContent = terms.length ? `${found} ${scenes.length > 1 ? "match" : "matches"} ${terms.join(" and ")}.` : "";
  for (const button of byId("kinds").children) button.ariaPressed = String(button.value === view.failure);
  for (const heading of byId("scenes").tHead.rows[0].cells) heading.ariaSort = heading.title === view.sort ? view.order : null;
}

function sortableHeading(key) {
  const onclick = () => {
    const worstIsLow = ["scene", "score", "completion_rate", "episode_return"].includes(key);
    const ascending = view.sort === key ? view.order === "descending" : worstIsLow;
    changeView({ sort: key, order: ascending ? "ascending" : "descending" });
  };
  return element("th", { title: key }, element("button", { onclick }, LABELS[key]));
}

const plainHeadings = ["Failures", "Replay", "Reproduce"].map((text) => element("th", {}, text));
const headings = ["scene", ...report.columns].map(sortableHeading);
byId("scenes").tHead.rows[0].append(...headings.slice(0, 2), ...plainHeadings, ...headings.slice(2));
byId("filter").oninput = ({ target }) => changeView({ find: target.value });
byId("more").onclick = () => changeView({ rows: view.rows + PAGE });
addEventListener("hashchange", readView);
showSummary(report);
showFailures(report);
explainReplays(report);
readView();
