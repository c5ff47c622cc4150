// The page's state and its controls.

const FOLLOW_BOX = [-55, -36, 55, 36]; // metres shown around a followed car
const INCIDENT_REACH = 14; // metres shown each way around an incident
const LEGIBLE_SCALE = 3.5; // pixels a metre; a scene that fits only below this opens on one car
const HEADLINE_SECONDS = 2; // for which an incident is told after it began
const ZOOM_STEP = 1.4;
const PAN_STEP = 60;

class Viewer {
  constructor(recording) {
    Object.assign(this, { recording, time: 0, playing: false, selected: null });
    this.last = recording.frames - 1;
    applyColors(recording);
    this.camera = new Camera(byId("map"));
    this.map = new MapView(byId("map"), this.camera, recording);
    this.plots = new Plots(byId("plots"), recording, (frame) => this.seek(frame));
    this.incidents = new Incidents(recording, (incident) => this.visit(incident));
    this.describe();
    this.listCars();
    showLegend(recording);
    this.listenToControls();
    this.listenToPointer();
    this.listenToKeys();

    // A frame inside a hidden notebook cell has no size to fit the scene to yet.
    let opened = false;
    new ResizeObserver(() => {
      if (!byId("map").clientWidth || !byId("map").clientHeight) return;
      if (!opened) this.open();
      opened = true;
      this.draw();
      byId("message").hidden = true;
    }).observe(byId("map"));
    addEventListener("hashchange", () => this.goTo(this.link().step, this.link().id));
    DARK.addEventListener("change", () => {
      applyColors(recording);
      this.draw();
    });
  }

  /** The address may end in #step=N&car=ID. */
  link() {
    const link = new URLSearchParams(location.hash.slice(1));
    const asked = (key) => (/^\d+$/.test(link.get(key)) ? Number(link.get(key)) : null);
    return { step: asked("step"), id: asked("car") };
  }

  /** The address wins over what the page was saved with. */
  open() {
    const { opening, bounds } = this.recording;
    const link = this.link();
    const step = link.step ?? opening.step;
    this.camera.fit(bounds);
    this.goTo(step ?? 0, link.id ?? opening.follow ?? (this.camera.scale < LEGIBLE_SCALE ? opening.busiest : null));
    this.play(step === null && !matchMedia("(prefers-reduced-motion: reduce)").matches);
  }

  /** Null leaves the step, or the selection, as it is. */
  goTo(step, id) {
    if (step !== null) this.seek(step);
    if (id !== null) this.select(this.recording.indexOf.get(id) ?? null);
    if (this.incidents.current?.frame === step) this.visit(this.incidents.current);
  }

  describe() {
    const { scene, policies, seed, episodes, score, rates, routes, logs, baseline, senses } = this.recording;
    byId("scene").textContent = byId("scene").title = scene;
    const against = baseline ? `, baseline ${baseline.name}` : "";
    const limits = [
      senses.occlusion && "occlusion",
      senses.field_of_view && `${senses.field_of_view}° view`,
      senses.position_noise && `${senses.position_noise} m noise`,
    ];
    const about = `policy ${policies.map(({ name }) => name).join(" among ")}${against}, seed ${seed}`;
    byId("about").textContent = [about, ...limits.filter(Boolean)].join(", ");
    const percent = (share) => `${Math.round(100 * share)}%`;
    const figures = {
      episodes,
      [routes.id.length ? "driving score" : "score"]: score.toFixed(2),
      ...(baseline && { "baseline's score": baseline.score.toFixed(2) }),
      collided: percent(rates.collision_rate),
      "off-road": percent(rates.offroad_rate),
    };
    for (const [name, value] of Object.entries(figures)) {
      byId("measures").append(element("span", {}, `${name} `, element("b", {}, value)));
    }
    byId("show-log").parentElement.hidden = !logs;
    byId("show-baseline").parentElement.hidden = !baseline;
    byId("scrub").max = this.last;
    byId("clock").style.setProperty("--longest", `${this.clockText(this.last).length * 0.85}ch`);
  }

  listCars() {
    const { recording } = this;
    const failuresOf = (incidents = []) => {
      const kinds = recording.failures.filter((kind) => incidents.some((incident) => incident.kind === kind));
      return kinds.map((kind) => recording.kindNames[kind]).join(", ");
    };
    const option = (index) => {
      const own = failuresOf(recording.incidentsOf[index]);
      const theirs = failuresOf(recording.baseline?.incidentsOf[recording.ghostOf(index)]);
      const flag = (own && ` \u2715 ${own}`) + (theirs && ` (baseline \u2715 ${theirs})`);
      return element("option", { value: recording.objects.id[index] }, recording.name(index) + flag);
    };
    for (const policy of [...recording.policies, undefined]) {
      const label = policy ? `Driven by ${policy.name}` : "Others";
      const indices = [...recording.objects.id.keys()].filter((index) => recording.policyOf(index) === policy);
      if (indices.length) byId("car").append(element("optgroup", { label }, ...indices.map(option)));
    }
  }

  listenToControls() {
    byId("play").onclick = () => this.play(!this.playing);
    byId("scrub").oninput = (event) => this.seek(Number(event.target.value));
    byId("next-incident").onclick = () => this.nextIncident(1);
    byId("car").onchange = ({ target }) => this.select(target.value ? this.recording.indexOf.get(Number(target.value)) : null);
    byId("zoom-in").onclick = () => this.zoom(ZOOM_STEP);
    byId("zoom-out").onclick = () => this.zoom(1 / ZOOM_STEP);
    byId("fit").onclick = () => this.roam(() => this.camera.fit(this.recording.bounds));
    byId("show-keys").onclick = () => byId("keys").showModal();
    for (const id of ["follow", "show-observation", "show-log"]) byId(id).onchange = () => this.draw();
    byId("show-baseline").onchange = () => {
      this.incidents.filter();
      this.draw();
    };
  }

  listenToPointer() {
    this.camera.listen({
      pan: (right, down) => this.pan(right, down),
      zoom: (factor, point) => this.zoom(factor, point),
      click: (point) => this.select(this.map.pick(point, this.time)),
      hover: (point) => (byId("map").style.cursor = this.map.pick(point, this.time) === null ? "" : "pointer"),
    });
  }

  listenToKeys() {
    const press = (id) => () => byId(id).click();
    const step = (frames) => (event) => this.seek(Math.floor(this.time) + frames * (event.shiftKey ? 10 : 1));
    const faster = (by) => () => {
      const speed = byId("speed");
      speed.selectedIndex = Math.min(speed.length - 1, Math.max(0, speed.selectedIndex + by));
    };
    const { agents } = this.recording;
    const actions = {
      " ": press("play"),
      arrowleft: step(-1),
      arrowright: step(1),
      home: () => this.seek(0),
      end: () => this.seek(this.last),
      "[": faster(-1),
      "]": faster(1),
      n: () => this.nextIncident(1),
      p: () => this.nextIncident(-1),
      w: () => this.pan(0, PAN_STEP),
      a: () => this.pan(PAN_STEP, 0),
      s: () => this.pan(0, -PAN_STEP),
      d: () => this.pan(-PAN_STEP, 0),
      "+": press("zoom-in"),
      "=": press("zoom-in"),
      "-": press("zoom-out"),
      0: press("fit"),
      c: () => this.select(agents[(agents.indexOf(this.selected) + 1) % agents.length]),
      escape: () => this.select(null),
      f: press("follow"),
      o: press("show-observation"),
      l: press("show-log"),
      b: press("show-baseline"),
      "?": press("show-keys"),
    };
    let pointed = null; // the control that a pointer last used, which keeps no keys
    addEventListener("pointerdown", ({ target }) => {
      if (!byId("keys").open) pointed = target.closest("label")?.control ?? target.closest("button, select, summary, input");
    });
    addEventListener("keydown", (event) => {
      if (event.key === "Tab") pointed = null;
      const action = actions[event.key.toLowerCase()];
      if (!action || event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
      // For a user of the keyboard, a list takes every key, and Space works any control but the slider.
      if (event.target === pointed) pointed.blur();
      else if (event.target.matches(event.key === " " ? "select, button, summary, [type=checkbox]" : "select")) return;
      event.preventDefault();
      action(event);
    });
  }

  play(playing) {
    this.playing = playing;
    byId("play").setAttribute("aria-label", playing ? "Pause" : "Play");
    cancelAnimationFrame(this.request);
    if (!playing) return;
    let before = null;
    const advance = (now) => {
      // A tab that was hidden carries on where it was.
      const seconds = Math.min(0.25, (now - (before ?? now)) / 1000);
      before = now;
      this.time = (this.time + (seconds * byId("speed").value) / this.recording.dt) % this.recording.frames;
      this.draw();
      this.request = requestAnimationFrame(advance);
    };
    this.request = requestAnimationFrame(advance);
  }

  seek(frame) {
    this.play(false);
    this.time = Math.min(this.last, Math.max(0, frame));
    this.draw();
  }

  select(index) {
    this.selected = index;
    byId("car").value = index === null ? "" : this.recording.objects.id[index];
    if (index !== null) {
      byId("follow").checked = true;
      if (this.camera.scale < LEGIBLE_SCALE) this.camera.scale = this.camera.scaleFor(FOLLOW_BOX);
    }
    this.plots.select(index);
    this.draw();
  }

  /** Shows both parties of a collision, or a car with the goal that it missed. */
  visit(incident) {
    const { recording, camera } = this;
    const [own, other = own] = this.parties(incident, incident.frame);
    const far = incident.kind === "missed" ? { x: own.goalX, y: own.goalY } : other;
    const [across, up] = [far.x - own.x, far.y - own.y].map((offset) => Math.abs(offset) + INCIDENT_REACH);
    this.time = incident.frame;
    this.play(false);
    this.select(recording.indexOf.get(incident.id) ?? null);
    byId("follow").checked = incident.run === recording; // A ghost may be far from its car.
    const scale = Math.min(camera.canvas.clientWidth / across, camera.canvas.clientHeight / up) / 2;
    Object.assign(camera, { x: own.x, y: own.y, scale });
    this.incidents.highlight(incident);
    this.draw();
  }

  /** The named poses of an incident's agent, and of the other party while that is there. */
  parties({ run, id, other }, time) {
    const [own, theirs] = [id, other].map((each) => run.indexOf.get(each));
    const indices = theirs !== undefined && run.is("present", theirs, Math.floor(time)) ? [own, theirs] : [own];
    return indices.map((index) => ({ ...run.pose(index, time), name: this.recording.name(index, run) }));
  }

  /** The selected car's incident that is under way or has just happened, or null. The baseline's must be visited. */
  incidentAt(frame) {
    const { recording, selected, incidents } = this;
    const { current } = incidents;
    const isVisited = current?.frame === frame && current.id === recording.objects.id[selected];
    if (isVisited && (current.run === recording || byId("show-baseline").checked)) return current;
    const past = (recording.incidentsOf[selected] ?? []).filter((incident) => incident.frame <= frame);
    const latest = past.filter((incident) => incident.frame === past.at(-1).frame);
    const incident = latest.includes(incidents.current) ? incidents.current : latest[0];
    if (!incident) return null;
    const lasts = recording.is({ collision: "collided", offroad: "offroad" }[incident.kind], selected, frame);
    return lasts || (frame - incident.frame) * recording.dt <= HEADLINE_SECONDS ? incident : null;
  }

  nextIncident(direction) {
    this.incidents.next(direction, Math.floor(this.time));
  }

  /** Move the camera away from the followed car. */
  roam(move) {
    byId("follow").checked = false;
    move();
    this.draw();
  }

  pan(right, down) {
    this.roam(() => this.camera.pan(right, down));
  }

  zoom(factor, point) {
    this.camera.zoom(factor, point);
    this.draw();
  }

  clockText(frame) {
    return `${(frame * this.recording.dt).toFixed(1)} s · step ${frame} of ${this.last}`;
  }

  draw() {
    const { recording, selected, time, camera } = this;
    const frame = Math.floor(time);
    if (selected !== null && byId("follow").checked) {
      const { x, y } = recording.pose(selected, time);
      Object.assign(camera, { x, y });
    }
    const observing = selected !== null && byId("show-observation").checked;
    const observation = observing ? recording.observation(selected, frame) : null;
    const incident = this.incidentAt(frame);
    this.map.draw(time, {
      selected,
      observation,
      seen: observing ? recording.seenBy(selected, frame) : null,
      parties: incident ? this.parties(incident, time) : [],
      showLog: byId("show-log").checked,
      showBaseline: byId("show-baseline").checked,
    });
    this.incidents.highlight(incident);
    byId("headline").hidden = !incident;
    byId("headline").textContent = incident ? incident.text + (incident.frame < frame ? ` (step ${incident.frame})` : "") : "";
    byId("headline").style.borderColor = incident ? `var(--${incident.kind})` : "";
    byId("under-baseline").textContent = this.baselineText(frame);
    this.plots.show(frame);
    byId("scrub").value = frame;
    byId("clock").textContent = this.clockText(frame);
    const where = recording.is("covered", selected, frame) ? ", under a bridge" : "";
    byId("status").textContent = selected === null ? "" : this.statusText(frame) + where;
    byId("note").textContent = this.noteText(observation, frame);
    this.showPicture(observation?.picture, observing && recording.policyOf(selected)?.observed.pictures.length);

    const rough = 110 / camera.scale;
    const power = 10 ** Math.floor(Math.log10(rough));
    const metres = power * [5, 2, 1].find((factor) => factor * power <= rough);
    byId("scale").textContent = `${brief(metres, 1)} m`;
    byId("scale").style.width = `${metres * camera.scale}px`;
  }

  /** `png` is in base 64. A car that has pictures keeps their room, so that the plots below stand still. */
  showPicture(png, hasPictures) {
    byId("picture").hidden = !hasPictures;
    const src = png && `data:image/png;base64,${png}`;
    if (!png) byId("picture").replaceChildren();
    else if (!byId("picture").firstChild) byId("picture").append(element("img", { src, alt: "The car's raster observation" }));
    else if (byId("picture").firstChild.src !== src) byId("picture").firstChild.src = src;
  }

  statusText(frame) {
    const { recording, selected } = this;
    const is = (flag) => recording.is(flag, selected, frame);
    if (recording.objects.row[selected] < 0) return is("present") ? "not an agent" : "not in the scene";
    const ending = recording.ending(selected, frame);
    if (ending) return ending.frame === frame ? ending.text : `${ending.text} (step ${ending.frame})`;
    const contacts = [is("collided") && recording.kindNames.collision, is("offroad") && recording.kindNames.offroad];
    return contacts.filter(Boolean).join(", ") || (is("present") ? "driving" : "waiting for room");
  }

  /** How the selected car's episode at this time ends under the baseline. */
  baselineText(frame) {
    const { baseline } = this.recording;
    const endings = baseline?.endingsOf[this.recording.ghostOf(this.selected)];
    const ending = endings?.find((each) => each.frame >= frame) ?? endings?.at(-1);
    return ending ? `Under ${baseline.name} it ${ending.text} (step ${ending.frame}).` : "";
  }

  noteText(observation, frame) {
    if (this.selected === null) return "Click a car to follow it and to see what it observes.";
    if (!observation) return " ";
    const { rayRange } = this.recording;
    const within = (rays) => rays.filter((distance) => distance < rayRange - 0.05).length;
    const { size, span } = this.recording.policyOf(this.selected).raster;
    const seen = observation.picture
      ? `Its picture: ${size} pixels over ${span} m`
      : observation.edgeRays
        ? `Rays on edges: ${within(observation.edgeRays)}, on objects: ${within(observation.objectRays)}`
        : `Partners: ${observation.partners.length}, road segments: ${observation.roads.length}`;
    return observation.frame === frame ? seen : `${seen} (step ${observation.frame})`;
  }
}

loadRecording().then(
  (recording) => new Viewer(recording),
  (error) => (byId("message").textContent = `This replay cannot be shown: ${error.message}`),
);
