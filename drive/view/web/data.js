// The recording, as drive/view/page_data.py packs it.

const DATA_VERSION = 3;
const LONGEST_MOVE = 15; // metres in a frame; anything farther is a jump to a new place

async function unpack({ step, packed }) {
  const text = atob(packed);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const n = bytes.length / 4;
  const values = new Float32Array(n);
  for (let i = 0, sum = 0; i < n; i++) {
    const word = bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24);
    sum += (word >>> 1) ^ -(word & 1);
    values[i] = sum * step;
  }
  return values;
}

async function unpackAll(node) {
  for (const [key, value] of Object.entries(node)) {
    if (value !== null && typeof value === "object") {
      node[key] = "packed" in value ? await unpack(value) : await unpackAll(value);
    }
  }
  return node;
}

async function loadRecording() {
  const data = JSON.parse(byId("data").textContent);
  if (data.version !== DATA_VERSION) throw new Error(`its data has version ${data.version}`);
  return new Recording(await unpackAll(data));
}

function startsOf(counts) {
  const starts = new Uint32Array(counts.length + 1);
  counts.forEach((count, i) => (starts[i + 1] = starts[i] + count));
  return starts;
}

function turnBetween(from, to) {
  return Math.atan2(Math.sin(to - from), Math.cos(to - from));
}

/** The objects of one run, addressed by their index in `objects.id`. A `time` is in frames, whole or not. */
class Run {
  constructor(data) {
    Object.assign(this, data);
    this.indexOf = new Map(this.objects.id.map((id, index) => [id, index]));
    this.bits = Object.fromEntries(this.objects.flagNames.map((name, bit) => [name, 1 << bit]));
    this.agents = [...this.objects.id.keys()].filter((index) => this.objects.row[index] >= 0);
    for (const incident of this.incidents) {
      incident.run = this;
      if (this.is("covered", this.indexOf.get(incident.id), incident.frame)) incident.text += ", under a bridge";
    }
    this.incidentsOf = this.byObject(this.incidents);
    this.endingsOf = this.byObject(this.endings);
  }

  byObject(events) {
    const lists = this.objects.id.map(() => []);
    for (const event of events) lists[this.indexOf.get(event.id)]?.push(event);
    return lists;
  }

  /** How the agent's last episode ended, unless it is in another by now. */
  ending(index, frame) {
    if (this.is("active", index, frame) && !this.is("ended", index, frame)) return undefined;
    return this.endingsOf[index].findLast((ending) => ending.frame <= frame);
  }

  is(flag, index, frame) {
    return (this.objects.flags[index * this.frames + frame] & this.bits[flag]) !== 0;
  }

  /** The kind of incident that the object is marked with, or "". */
  halo(index, frame) {
    return this.objects.haloNames[this.objects.halo[index * this.frames + frame]];
  }

  /** One object's or one row's part of an array over frames. */
  series(values, index) {
    return values.subarray(index * this.frames, (index + 1) * this.frames);
  }

  /** Whether the object drives on from this frame to the next. */
  continues(index, frame) {
    if (frame + 1 >= this.frames || this.is("ended", index, frame)) return false;
    const { x, y } = this.objects;
    const at = index * this.frames + frame;
    const near = Math.hypot(x[at + 1] - x[at], y[at + 1] - y[at]) < LONGEST_MOVE * Math.max(1, this.dt / 0.1);
    return near && this.is("present", index, frame) && this.is("present", index, frame + 1);
  }

  /** While an object is absent, this is where it was last seen. */
  pose(index, time) {
    const { x, y, z, heading, length, width, goalX, goalY } = this.objects;
    const frame = Math.floor(time);
    const at = index * this.frames + frame;
    const next = this.continues(index, frame) ? at + 1 : at;
    const share = time - frame;
    return {
      index,
      x: x[at] + share * (x[next] - x[at]),
      y: y[at] + share * (y[next] - y[at]),
      z: z[at],
      heading: heading[at] + share * turnBetween(heading[at], heading[next]),
      length: length[at],
      width: width[at],
      goalX: goalX[at],
      goalY: goalY[at],
    };
  }

  /** The objects present, from the lowest up. */
  poses(time) {
    const present = [...this.objects.id.keys()].filter((i) => this.is("present", i, Math.floor(time)));
    return present.map((index) => this.pose(index, time)).sort((a, b) => a.z - b.z);
  }

  /** The unbroken path through the object's place at `time`, from so many seconds before to so many after. */
  path(index, time, before, after) {
    const [x, y] = [this.objects.x, this.objects.y].map((values) => this.series(values, index));
    const frame = Math.floor(time);
    let first = frame;
    while (first > Math.max(0, frame - before / this.dt) && this.continues(index, first - 1)) first--;
    const points = [];
    for (let t = first; t <= frame; t++) points.push({ x: x[t], y: y[t] });
    points.push(this.pose(index, time));
    for (let t = frame; t < frame + after / this.dt && this.continues(index, t); t++) {
      points.push({ x: x[t + 1], y: y[t + 1] });
    }
    return points;
  }
}

/** The run that the page is about, with its scene and what the policies saw and did. */
class Recording extends Run {
  constructor(data) {
    super(data);
    this.baseline &&= new Run(this.baseline);
    const theirs = this.baseline?.incidents ?? [];
    for (const incident of theirs) incident.text = `Under ${this.baseline.name}: ${incident.text}`;
    this.allIncidents = [...this.incidents, ...theirs].sort((a, b) => a.frame - b.frame);
    this.kinds = Object.keys(this.kindNames).filter((kind) => this.allIncidents.some((incident) => incident.kind === kind));
    this.samples = this.objects.id.map(() => []);
    for (const policy of this.policies) {
      const observed = (policy.observed ??= { pictures: [] }); // An env class's own observation is not recorded.
      observed.id?.forEach((id, sample) => this.samples[this.indexOf.get(id)].push(sample));
      observed.partnerStarts = observed.partners && startsOf(observed.partners_count);
      observed.roadStarts = observed.roads && startsOf(observed.roads_count);
    }
    this.sightChanges = this.objects.id.map(() => []);
    this.sight?.agent.forEach((id, change) => this.sightChanges[this.indexOf.get(id)].push(change));
    for (const lines of [this.routes, this.plans]) {
      lines.starts = startsOf(lines.count);
      lines.byObject = this.objects.id.map(() => []);
      lines.id.forEach((id, entry) => lines.byObject[this.indexOf.get(id)].push(entry));
    }
  }

  /** The points of an agent's latest entry in `routes` or `plans`. */
  line(lines, index, frame) {
    const entry = lines.byObject[index].findLast((each) => lines.frame[each] <= frame);
    const start = lines.starts[entry];
    return Array.from({ length: lines.count[entry] ?? 0 }, (_, i) => ({ x: lines.x[start + i], y: lines.y[start + i] }));
  }

  /** The part of an agent's route that is shown ahead of a pose. */
  routeAhead(pose, frame) {
    const route = this.line(this.routes, pose.index, frame);
    const away = route.map(({ x, y }) => Math.hypot(x - pose.x, y - pose.y));
    let along = 0;
    return route.slice(away.indexOf(Math.min(...away))).filter(({ x, y }, i, ahead) => {
      if (i) along += Math.hypot(x - ahead[i - 1].x, y - ahead[i - 1].y);
      return along <= this.shownRoute;
    });
  }

  /** Of an object of this run, or of the baseline's. */
  name(index, { objects } = this) {
    return `${this.typeNames[objects.type[index]]} ${objects.id[index]}`;
  }

  /** The policy that drives an object, if any does. */
  policyOf(index) {
    return this.policies.find(({ rows }) => rows.includes(this.objects.row[index]));
  }

  /** The index of an object's counterpart in the baseline's run, if it has one. */
  ghostOf(index) {
    return this.baseline?.indexOf.get(this.objects.id[index]);
  }

  /** The agent's latest recorded observation, or null while it has none. */
  observation(index, frame) {
    const observed = this.policyOf(index)?.observed;
    const acted = this.is("ended", index, frame) ? frame - 1 : frame; // an episode's last state is not observed
    const sample = this.samples[index].findLast((s) => observed.frame[s] <= acted);
    if (sample === undefined || !this.is("active", index, acted)) return null;
    const rays = (values) => values?.subarray(sample * this.rayAngles.length).subarray(0, this.rayAngles.length);
    const set = (values, starts) => values?.subarray(starts[sample], starts[sample + 1]) ?? [];
    return {
      frame: observed.frame[sample],
      edgeRays: rays(observed.edge_rays),
      objectRays: rays(observed.object_rays),
      picture: observed.pictures[sample],
      partners: set(observed.partners, observed.partnerStarts),
      errors: [observed.partners_error_x, observed.partners_error_y].map((values) => set(values, observed.partnerStarts)),
      roads: set(observed.roads, observed.roadStarts),
    };
  }

  /** The indices of the objects that an agent sees, itself among them. Null if nothing can be hidden from it. */
  seenBy(index, frame) {
    const seen = new Set();
    for (const change of this.sightChanges[index]) {
      if (this.sight.frame[change] > frame) break;
      const object = this.indexOf.get(this.sight.id[change]);
      if (!seen.delete(object) && object !== undefined) seen.add(object);
    }
    return seen.size && this.is("present", index, frame) ? seen : null;
  }

  /** The agent's logged poses, with null at invalid steps; empty if it has no log. */
  log(index) {
    const { logs } = this;
    const entry = logs ? logs.id.indexOf(this.objects.id[index]) : -1;
    if (entry < 0) return [];
    return Array.from({ length: logs.steps }, (_, step) => {
      const at = entry * logs.steps + step;
      return logs.valid[at] ? { x: logs.x[at], y: logs.y[at], heading: logs.heading[at] } : null;
    });
  }
}
