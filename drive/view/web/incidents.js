// The incidents of the run and of its baseline, as a list and as marks on the timeline, both filtered by kind.

const MARK_WIDTH = 11; // pixels
const MOST_IN_A_TITLE = 8;

const swatch = (color, shape) => element("i", { className: `swatch ${shape}`, style: `--color: var(--${color})` });

class Incidents {
  /** `visit(incident)` is called when one is chosen. */
  constructor(recording, visit) {
    Object.assign(this, { recording, visit, current: null });
    this.items = new Map(recording.allIncidents.map((incident) => [incident, this.item(incident)]));
    for (const kind of recording.kinds) {
      const count = recording.allIncidents.filter((incident) => incident.kind === kind).length;
      byId("kind").append(element("option", { value: kind }, `${recording.kindNames[kind]} (${count})`));
    }
    byId("kind").options[0].text = `all kinds (${recording.allIncidents.length})`;
    byId("kind").onchange = () => this.filter();
    for (const id of ["kind", "incident-list", "next-incident"]) byId(id).hidden = !recording.allIncidents.length;
    byId("no-incidents").hidden = recording.allIncidents.length > 0;
    this.filter();
    new ResizeObserver(() => this.mark()).observe(byId("scrub"));
  }

  item(incident) {
    const parts = [element("span", { className: "faint" }, incident.frame), swatch(incident.kind, incident.run === this.recording ? "dot" : "ring"), incident.text];
    return element("button", { title: `Step ${incident.frame}`, onclick: () => this.visit(incident) }, ...parts);
  }

  filter() {
    const kind = byId("kind").value;
    const isShown = (incident) => incident.run === this.recording || byId("show-baseline").checked;
    this.shown = this.recording.allIncidents.filter((incident) => isShown(incident) && (!kind || incident.kind === kind));
    const list = document.createDocumentFragment();
    for (const incident of this.shown) list.append(this.items.get(incident));
    byId("incident-list").replaceChildren(list);
    this.mark();
  }

  /** Each kind has a row, and so has the baseline. Incidents too close to tell apart share a mark. */
  mark() {
    const pixelsPerFrame = byId("marks").clientWidth / (this.recording.frames - 1);
    const { kinds, incidents, baseline } = this.recording;
    const lists = [...kinds.map((kind) => incidents.filter((each) => each.kind === kind)), baseline?.incidents ?? []];
    const shown = new Set(this.shown);
    const rows = lists.filter((list) => list.length).map((list) => {
      const groups = [];
      for (const incident of list.filter((each) => shown.has(each))) {
        const group = groups.at(-1);
        if (group && (incident.frame - group[0].frame) * pixelsPerFrame < MARK_WIDTH) group.push(incident);
        else groups.push([incident]);
      }
      return element("div", {}, ...groups.map((group) => this.markOf(group)));
    });
    byId("marks").replaceChildren(...rows);
  }

  markOf(group) {
    const lines = group.slice(0, MOST_IN_A_TITLE).map(({ frame, text }) => `Step ${frame}: ${text}`);
    if (group.length > 1) lines.push(`Each click opens the next of these ${group.length}`);
    const [{ frame, kind, run }] = group;
    return element("button", {
      title: lines.join("\n"),
      style: `left: ${(100 * frame) / (this.recording.frames - 1)}%; width: ${MARK_WIDTH}px; --color: var(--${kind})`,
      className: run === this.recording ? "" : "hollow",
      tabIndex: -1,
      onclick: () => this.visit(group[(group.indexOf(this.current) + 1) % group.length]),
    });
  }

  /** Make this incident, or null, the one that the page is about. */
  highlight(incident) {
    if (incident === this.current) return;
    this.items.get(this.current)?.removeAttribute("aria-current");
    this.current = incident;
    const item = this.items.get(incident);
    item?.setAttribute("aria-current", "true");
    if (!item?.isConnected) return;
    // scrollIntoView would scroll the panel too, and a notebook around the page.
    const list = byId("incident-list");
    const lowest = item.offsetTop + item.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(item.offsetTop, Math.max(list.scrollTop, lowest));
  }

  /** `direction` is 1 or -1. Several incidents may share a step, and the list wraps around. */
  next(direction, frame) {
    const ordered = direction > 0 ? this.shown : this.shown.toReversed();
    const place = this.current?.frame === frame ? ordered.indexOf(this.current) : -1;
    const next = place < 0 ? ordered.find((incident) => (incident.frame - frame) * direction >= 0) : ordered[place + 1];
    if (ordered.length) this.visit(next ?? ordered[0]);
  }
}
