// The evaluation's summary and its table of scenes, from drive/evaluation/report.py.

const PAGE = 500; // rows added at a time, so that a whole data set stays quick to sort

const report = JSON.parse(byId("data").textContent);
const { figures, failureKinds } = report;
const OPENING_VIEW = { sort: report.score, order: "ascending", find: "", failure: "", columns: "main", rows: PAGE };
const fallsShort = (scene) => scene[report.score] < 1;
const view = {};

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The view is kept in the address, so that it is still there on coming back from a replay. */
function readView() {
  const link = new URLSearchParams(location.hash.slice(1));
  for (const [name, usual] of Object.entries(OPENING_VIEW)) view[name] = link.get(name) ?? usual;
  if (!["scene", ...report.columns].includes(view.sort)) view.sort = OPENING_VIEW.sort;
  if (!Object.hasOwn(failureKinds, view.failure)) view.failure = "";
  view.order = view.order === "descending" ? view.order : "ascending";
  view.rows = Math.max(PAGE, Number(view.rows) || 0);
  byId("filter").value = view.find;
  byId("all-columns").checked = view.columns === "all";
  showScenes();
}

function changeView(changes) {
  Object.assign(view, changes);
  const unusual = Object.entries(view).filter(([name, value]) => value !== OPENING_VIEW[name]);
  history.replaceState(null, "", `#${new URLSearchParams(unusual)}`);
  showScenes();
}

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function format(key, value, signed = key.endsWith("_difference")) {
  if (value === null) return "–";
  const { kind } = figures[key];
  const text = kind === "rate" ? percent(value) : value.toFixed(key === "n" ? 0 : kind === "score" ? 3 : 2);
  return signed && value >= 0 ? `+${text}` : text;
}

/** A figure and its interval, from the summary or a part of it. */
function withRange(part, key, signed = false) {
  return [format(key, part[key], signed), part.intervals[key]?.map((end) => format(key, end, signed)).join(" to ") ?? ""];
}

const tableRow = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));

/** A table for all agents, and one for each type if there are several. */
function showEveryFigure({ summary, headlines }) {
  const types = Object.keys(summary.by_type);
  for (const type of types.length > 1 ? [null, ...types] : [null]) {
    const [ours, theirs, difference] = [summary, summary.baseline, summary.difference].map((part) => (type ? part?.by_type[type] : part));
    const against = (key) => (theirs ? [format(key, theirs[key]), ...withRange(difference, key, true)] : []);
    const title = `${type ? `Only ${type}s` : "All agents"}: ${counted(ours.n, "episode")}`;
    const heading = tableRow("th", [title, "Policy", "95% interval", ...(theirs ? ["Baseline", "Difference", "95% interval"] : [])]);
    const rows = headlines.map((key) => tableRow("td", [figures[key].label, ...withRange(ours, key), ...against(key)]));
    byId("every-figure").append(element("div", { className: "figures" }, element("table", {}, heading, ...rows)));
  }
  if (types.length > 1) byId("every-figure").firstChild.append(", and by type of agent");
}

function showSummary({ summary, headlines, rules }) {
  const counts = `${counted(summary.n, "episode")} in ${counted(summary.scenes, "scene")}`;
  const hardest = summary.hardest ? `, the hardest ${Number((100 * summary.hardest).toPrecision(6))}% of the source` : "";
  const unrouted = summary.drivers_without_route ? ` Not scored: ${counted(summary.drivers_without_route, "driver")} whose log no route fits.` : "";
  byId("about").textContent = `${counts}${hardest}, seed ${summary.seed}${rules ? `, under ${rules}` : ""}. Ranges are 95% intervals over scenes.${unrouted}`;
  for (const key of headlines.filter((each) => figures[each].main)) {
    const [value, range] = withRange(summary, key);
    const [change, itsRange] = summary.difference ? withRange(summary.difference, key, true) : [];
    const against = change ? [`${change} against ${summary.baseline.policy}`, itsRange] : [];
    const parts = [element("dt", {}, figures[key].label), element("dd", {}, value)];
    const notes = [range, ...against].map((text) => element("dd", { className: "faint" }, text));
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
  for (const [kind, { label }] of Object.entries(failureKinds)) {
    const counts = scenes.map(({ failures }) => failures[kind]).filter(Boolean);
    const total = counts.reduce((sum, count) => sum + count, 0);
    const onclick = () => changeView({ failure: view.failure === kind ? "" : kind });
    const parts = [
      element("span", { className: "faint" }, label),
      element("b", {}, counted(total, "episode")),
      element("span", { className: "faint" }, `${percent(total / summary.n)}, in ${counted(counts.length, "scene")}`),
    ];
    if (total) byId("kinds").append(element("button", { value: kind, onclick }, ...parts));
  }
  byId("failures").hidden = !scenes.some(({ failures }) => Object.keys(failures).length);
}

function explainReplays({ scenes, replays, command, summary }) {
  const without = scenes.filter((scene) => fallsShort(scene) && !scene.replay).length;
  if (!without) return;
  const regressions = summary.baseline ? ", and those that lost most against the baseline," : "";
  const limit = replays ? `only the worst${regressions} get one` : "none were asked for";
  const remedy = command ? " A row's command writes its replay, which opens at the failure." : "";
  byId("no-replay").textContent = `No replay for ${counted(without, "failing scene")}: ${limit} (--replays).${remedy}`;
}

function command(scene) {
  const { flag, replay } = scene;
  const opening = replay ? ` --follow ${replay.id} --step ${replay.frame}` : fallsShort(scene) ? " --follow failure" : "";
  return `${report.command} ${flag}${opening} --out replay.html`;
}

function replayCell(scene) {
  const { replay } = scene;
  if (replay) return element("a", { href: replay.file, title: replay.text }, `${report.incidentNames[replay.kind]}, step ${replay.frame}`);
  return fallsShort(scene) ? element("span", { className: "faint", title: byId("no-replay").textContent }, "not written") : "";
}

const shownColumns = () => report.columns.filter((key) => view.columns === "all" || figures[key].main || key === view.sort);

/** The columns of words come after the score and its comparison with the baseline. */
function withWords(cells, words) {
  for (const cell of words) cell.classList.add("words");
  return cells.toSpliced(report.columns.indexOf("n"), 0, ...words);
}

function sceneRow(scene) {
  const cells = shownColumns().map((key) => {
    const className = key === report.score ? "score" : scene[key] ? "" : "faint";
    const style = key === report.score ? `--share: ${100 * scene[key]}%` : "";
    return element("td", { className, style }, format(key, scene[key]));
  });
  const failures = Object.entries(scene.failures).map(([kind, count]) => `${count} ${failureKinds[kind].brief}`);
  const toggle = element("button", { title: "The command that plays this run again", ariaExpanded: "false" }, "Command");
  const words = [failures.join(", "), replayCell(scene), report.command ? toggle : ""].map((part) => element("td", {}, part));
  const row = element("tr", {}, element("td", { title: scene.scene }, scene.scene), ...withWords(cells, words));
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
  const find = view.find.trim();
  const wanted = ({ scene, failures }) =>
    scene.toLowerCase().includes(find.toLowerCase()) && (!view.failure || failures[view.failure]);
  const scenes = report.scenes.filter(wanted).sort(compare);
  byId("scenes").tBodies[0].replaceChildren(...scenes.slice(0, view.rows).map(sceneRow));
  byId("more").hidden = scenes.length <= view.rows;
  byId("more").textContent = `Show more (${view.rows} of ${scenes.length})`;
  const terms = [find && `\u201c${find}\u201d`, view.failure && `\u201c${failureKinds[view.failure].label}\u201d`].filter(Boolean);
  const found = scenes.length ? `${scenes.length} of ${counted(report.scenes.length, "scene")}` : "No scene";
  byId("found").textContent = terms.length ? `${found} ${scenes.length > 1 ? "match" : "matches"} ${terms.join(" and ")}.` : "";
  for (const button of byId("kinds").children) button.ariaPressed = String(button.value === view.failure);
  for (const [key, heading] of Object.entries(headings)) {
    heading.ariaSort = key === view.sort ? view.order : null;
    heading.hidden = key !== "scene" && !shownColumns().includes(key);
  }
}

function sortableHeading(key) {
  const onclick = () => {
    const worstIsLow = key === "scene" || figures[key].more_is_better;
    const ascending = view.sort === key ? view.order === "descending" : worstIsLow;
    changeView({ sort: key, order: ascending ? "ascending" : "descending" });
  };
  return element("th", { title: key }, element("button", { onclick }, figures[key]?.label ?? "Scene"));
}

const plainHeadings = ["Failures", "Replay", "Reproduce"].map((text) => element("th", {}, text));
const headings = Object.fromEntries(["scene", ...report.columns].map((key) => [key, sortableHeading(key)]));
byId("scenes").tHead.rows[0].append(headings.scene, ...withWords(report.columns.map((key) => headings[key]), plainHeadings));
// Headings can stick to the top of the page only while the table needs no scrolling box of its own.
const fitting = new ResizeObserver(() =>
  requestAnimationFrame(() => byId("scroller").classList.toggle("wide", byId("scenes").offsetWidth > byId("scroller").offsetWidth)),
);
for (const id of ["scenes", "scroller"]) fitting.observe(byId(id));
byId("all-columns").onchange = ({ target }) => changeView({ columns: target.checked ? "all" : "main" });
byId("filter").oninput = ({ target }) => changeView({ find: target.value });
byId("more").onclick = () => changeView({ rows: view.rows + PAGE });
addEventListener("hashchange", readView);
showSummary(report);
showEveryFigure(report);
showFailures(report);
explainReplays(report);
readView();
