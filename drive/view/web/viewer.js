// The page's state and its controls.

const TYPE_NAMES = ["Object", "Car", "Pedestrian", "Cyclist"];
const INCIDENT_NAMES = { collision: "collision", offroad: "off-road", red_light: "red light", stop_sign: "stop sign" };
const FOLLOW_BOX = [-55, -36, 55, 36]; // metres shown around a followed car
const LEGIBLE_SCALE = 3.5; // pixels a metre; a scene that fits only below this opens on one car
const MARK_SLOTS = 400; // incidents of one kind that share a slot of the timeline share a mark
const ZOOM_STEP = 1.4;
const PAN_STEP = 60;

class Viewer {
  constructor(recording) {
    Object.assign(this, { recording, time: 0, playing: false, selected: null, incident: null });
    this.last = recording.frames - 1;
    this.camera = new Camera(byId("map"));
    this.map = new MapView(byId("map"), this.camera, recording);
    this.plots = new Plots(byId("plots"), recording, (frame) => this.seek(frame));
    this.describe();
    this.markIncidents();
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
  }

  /** The address may end in #step=N&car=ID, which wins over what the page was saved with. */
  open() {
    const { opening, bounds, indexOf } = this.recording;
    const link = new URLSearchParams(location.hash.slice(1));
    const asked = (key) => (/^\d+$/.test(link.get(key)) ? Number(link.get(key)) : null);
    const step = asked("step") ?? opening.step;
    this.camera.fit(bounds);
    const id = asked("car") ?? opening.follow ?? (this.camera.scale < LEGIBLE_SCALE ? opening.busiest : null);
    this.seek(step ?? 0);
    this.select(indexOf.get(id) ?? null);
    this.play(step === null && !matchMedia("(prefers-reduced-motion: reduce)").matches);
  }

  name(index) {
    const { type, id } = this.recording.objects;
    return `${TYPE_NAMES[type[index]]} ${id[index]}`;
  }

  describe() {
    const { scene, policies, seed, episodes, rates, colors, objects, logs, incidents } = this.recording;
    byId("stage").style.setProperty("--ground", colors.ground);
    byId("scene").textContent = byId("scene").title = scene;
    byId("about").textContent = `policy ${policies.map(({ name }) => name).join(" among ")}, seed ${seed}`;
    const percent = (share) => `${Math.round(100 * share)}%`;
    const figures = {
      episodes,
      score: rates.score.toFixed(2),
      collided: percent(rates.collision_rate),
      "off-road": percent(rates.offroad_rate),
    };
    for (const [name, value] of Object.entries(figures)) {
      byId("measures").append(element("span", {}, `${name} `, element("b", {}, value)));
    }

    for (const policy of [...policies, undefined]) {
      const label = policy ? `Driven by ${policy.name}` : "Others";
      const indices = [...objects.id.keys()].filter((index) => this.recording.policyOf(index) === policy);
      const options = indices.map((index) => element("option", { value: objects.id[index] }, this.name(index)));
      if (options.length) byId("car").append(element("optgroup", { label }, ...options));
    }

    const seesRoads = policies.some(({ observed }) => observed.roads);
    const legend = {
      agent: "agent and its goal",
      followed: "selected",
      vehicle: "other vehicle",
      pedestrian: objects.type.includes(2) && "pedestrian",
      cyclist: objects.type.includes(3) && "cyclist",
      collision: "collision",
      offroad: "off-road",
      red_light: incidents.some(({ kind }) => kind === "red_light") && "ran a red light",
      stop_sign: incidents.some(({ kind }) => kind === "stop_sign") && "ran a stop sign",
      log: logs && "logged path",
      seen_object: "object seen",
      seen_edge: "edge seen",
      seen_lane: seesRoads && "lane seen",
      seen_line: seesRoads && "line seen",
    };
    for (const [color, text] of Object.entries(legend).filter(([, text]) => text)) {
      byId("legend").append(element("li", {}, element("i", { style: `background: ${colors[color]}` }), text));
    }
    byId("show-log").parentElement.hidden = !logs;
    byId("scrub").max = this.last;
    byId("clock").style.setProperty("--longest", `${this.clockText(this.last).length * 0.85}ch`);
  }

  markIncidents() {
    const { incidents, colors, indexOf } = this.recording;
    const taken = new Set();
    for (const incident of incidents) {
      const share = incident.frame / Math.max(1, this.last);
      const slot = `${incident.kind} ${Math.round(share * MARK_SLOTS)}`;
      if (taken.has(slot)) continue;
      taken.add(slot);
      const title = `${this.name(indexOf.get(incident.id))}: ${INCIDENT_NAMES[incident.kind]} at step ${incident.frame}`;
      const style = `left: ${100 * share}%; background: ${colors[incident.kind]}`;
      byId("marks").append(element("button", { title, style, tabIndex: -1, onclick: () => this.visit(incident) }));
    }
    byId("next-incident").hidden = !incidents.length;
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
      "?": press("show-keys"),
    };
    addEventListener("keydown", (event) => {
      const action = actions[event.key.toLowerCase()];
      if (!action || event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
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

  visit(incident) {
    this.incident = incident;
    this.seek(incident.frame);
    this.select(this.recording.indexOf.get(incident.id));
  }

  /** `direction` is 1 or -1. Several incidents may share a step, and the list wraps around. */
  nextIncident(direction) {
    const frame = Math.floor(this.time);
    const { incidents } = this.recording;
    const ordered = direction > 0 ? incidents : [...incidents].reverse();
    const next =
      this.incident?.frame === frame
        ? ordered[ordered.indexOf(this.incident) + 1]
        : ordered.find((incident) => (incident.frame - frame) * direction > 0);
    if (ordered.length) this.visit(next ?? ordered[0]);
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
    this.map.draw(time, selected, observation, byId("show-log").checked);
    this.plots.show(frame);
    byId("scrub").value = frame;
    byId("clock").textContent = this.clockText(frame);
    byId("status").textContent = selected === null ? "" : this.statusText(frame);
    byId("note").textContent = this.noteText(observation, frame);

    const rough = 110 / camera.scale;
    const power = 10 ** Math.floor(Math.log10(rough));
    const metres = power * [5, 2, 1].find((factor) => factor * power <= rough);
    byId("scale").textContent = `${brief(metres, 1)} m`;
    byId("scale").style.width = `${metres * camera.scale}px`;
  }

  statusText(frame) {
    const { recording, selected } = this;
    const is = (flag) => recording.is(flag, selected, frame);
    const id = recording.objects.id[selected];
    const now = recording.incidents.filter((incident) => incident.id === id && incident.frame === frame);
    const kinds = new Set([is("collided") && "collision", is("offroad") && "offroad", ...now.map(({ kind }) => kind)]);
    kinds.delete(false);
    if (kinds.size) return [...kinds].map((kind) => INCIDENT_NAMES[kind]).join(", ");
    if (recording.objects.row[selected] < 0) return is("present") ? "not an agent" : "not in the scene";
    if (is("active")) return "driving";
    const later = recording.series(recording.objects.flags, selected).subarray(frame);
    return later.some((flags) => flags & recording.bits.active) ? "waiting for room" : "finished";
  }

  noteText(observation, frame) {
    if (this.selected === null) return "Click a car to follow it and to see what it observes.";
    if (!observation) return " ";
    const { rayRange } = this.recording;
    const within = (rays) => rays.filter((distance) => distance < rayRange - 0.05).length;
    const seen = observation.edgeRays
      ? `Rays on edges: ${within(observation.edgeRays)}, on objects: ${within(observation.objectRays)}`
      : `Partners: ${observation.partners.length}, road segments: ${observation.roads.length}`;
    return observation.frame === frame ? seen : `${seen} (step ${observation.frame})`;
  }
}

loadRecording().then(
  (recording) => new Viewer(recording),
  (error) => (byId("message").textContent = `This replay cannot be shown: ${error.message}`),
);
