// Everything on the canvas: roads, lights, objects, and what the selected agent sees.

const polygon = (corners) => pathThrough([...corners, corners[0]].map(([x, y]) => ({ x, y })));
const [PEDESTRIAN, CYCLIST] = [2, 3];
const REACH = 50; // metres from an object's centre that its box or its trail may cover
const TRAIL_SECONDS = 1.5;
const PATH_SECONDS = 20; // of a driven path, before and after the present
const SEGMENT_COLORS = ["seen_line", "seen_lane", "seen_edge"];

class MapView {
  constructor(canvas, camera, recording) {
    Object.assign(this, { canvas, camera, recording, finishedPaths: new Map() });
    this.context = canvas.getContext("2d", { alpha: false });
    this.scenery = new Scenery(recording);
    this.body = polygon(recording.body);
    this.windscreen = polygon(recording.windscreen);
    this.octagon = polygon(recording.octagon);
  }

  /**
   * `selected` is an object's index, `observation` what it observes, and `seen` the indices of the objects
   * that it sees. Each may be null. `parties` are the poses of the objects to name, each with its `name`.
   */
  draw(time, { selected, observation, seen, parties, showLog, showBaseline }) {
    const { canvas, camera, context, recording } = this;
    const size = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    this.colors = recording.palette;
    this.scenery.draw(context, { x: camera.x, y: camera.y, scale: camera.scale * devicePixelRatio, palette: this.colors });
    this.pixel = 1 / camera.scale;
    context.lineJoin = "round";

    const frame = Math.floor(time);
    this.drawControls(frame);
    if (seen) this.drawFieldOfView(recording.pose(selected, time));
    if (observation) this.drawObservation(recording.pose(selected, time), observation, time);
    for (const index of recording.agents) if (index !== selected) this.drawJourney(index, time);
    if (showLog) this.drawLogs(selected === null ? recording.agents : [selected], time, selected !== null);
    if (showBaseline && recording.baseline) this.drawGhosts(time, selected);
    if (selected !== null) this.drawSelectedJourney(selected, time);
    for (const pose of recording.poses(time)) {
      if (this.nearView(pose.x, pose.y)) this.drawObject(pose, frame, pose.index === selected, seen && !seen.has(pose.index));
    }
    for (const incident of recording.incidentsOf[selected] ?? []) {
      if (incident.frame <= frame) this.drawIncident(incident);
    }
    this.drawNames(parties);
    context.globalAlpha = 1;
  }

  nearView(x, y) {
    const { camera, canvas } = this;
    const metres = this.pixel / devicePixelRatio / 2;
    const reach = REACH + this.recording.goalRadius;
    return Math.abs(x - camera.x) < canvas.width * metres + reach && Math.abs(y - camera.y) < canvas.height * metres + reach;
  }

  stroke(path, color, width, alpha = 1) {
    Object.assign(this.context, { strokeStyle: this.colors[color], lineWidth: width, globalAlpha: alpha });
    this.context.stroke(path);
  }

  fill(path, color, alpha = 1) {
    Object.assign(this.context, { fillStyle: this.colors[color], globalAlpha: alpha });
    this.context.fill(path);
  }

  /** A shape given in the frame of a pose, stretched by so much along and across it. */
  placed(shape, { x, y, heading }, along, across) {
    const [cos, sin] = [Math.cos(heading), Math.sin(heading)];
    const path = new Path2D();
    path.addPath(shape, { a: along * cos, b: along * sin, c: -across * sin, d: across * cos, e: x, f: y });
    return path;
  }

  circle(x, y, radius) {
    const path = new Path2D();
    path.arc(x, y, radius, 0, 2 * Math.PI);
    return path;
  }

  drawControls(frame) {
    const { controls, frames, lightColors } = this.recording;
    controls.x.forEach((x, i) => {
      if (!this.nearView(x, controls.y[i])) return;
      const pose = { x, y: controls.y[i], heading: controls.heading[i] };
      const bar = pathThrough([{ x: 0, y: -controls.right[i] }, { x: 0, y: controls.left[i] }]);
      const sign = controls.stopSign[i];
      const color = sign ? "white" : lightColors[controls.light[i * frames + frame]];
      this.stroke(this.placed(bar, pose, 1, 1), color, Math.max(sign ? 0.4 : 0.7, 1.2 * this.pixel));
      if (sign) {
        this.fill(this.placed(this.octagon, pose, 0.95, 0.95), "white");
        this.fill(this.placed(this.octagon, pose, 0.78, 0.78), "red");
      }
    });
  }

  /** An agent's goal, with a short trail while it drives and its path once it has finished. */
  drawJourney(index, time) {
    const { recording, finishedPaths } = this;
    const frame = Math.floor(time);
    const ending = recording.ending(index, frame);
    if (!ending && !recording.is("active", index, frame)) return;
    const pose = recording.pose(index, ending?.frame ?? time);
    if (this.nearView(pose.goalX, pose.goalY)) this.drawGoal(pose, "agent", ending ? 0.35 : 0.6);
    if (ending) {
      if (!finishedPaths.has(ending)) finishedPaths.set(ending, pathThrough(recording.path(index, ending.frame, PATH_SECONDS, 0)));
      this.stroke(finishedPaths.get(ending), "agent", this.pixel, 0.45);
    } else if (this.nearView(pose.x, pose.y)) {
      this.stroke(pathThrough(recording.path(index, time, TRAIL_SECONDS, 0)), "agent", 0.5 * pose.width, 0.28);
      this.stroke(pathThrough(recording.routeAhead(pose, frame)), "agent", Math.max(1.2, 1.5 * this.pixel), 0.14);
      this.drawPlan(pose, frame, 1.5, 0.6);
    }
  }

  drawSelectedJourney(index, time) {
    const { recording, pixel } = this;
    const frame = Math.floor(time);
    const ending = recording.ending(index, frame);
    const pose = recording.pose(index, ending?.frame ?? time);
    this.stroke(pathThrough(recording.path(index, ending?.frame ?? time, PATH_SECONDS, PATH_SECONDS)), "followed", 2 * pixel, 0.9);
    if (ending || recording.is("active", index, frame)) this.drawGoal(pose, "followed", 1);
    if (ending || recording.is("active", index, frame)) {
      this.stroke(pathThrough(recording.routeAhead(pose, ending?.frame ?? frame)), "followed", Math.max(1.6, 5 * pixel), 0.25);
    }
    if (!ending && recording.is("active", index, frame)) this.drawPlan(pose, frame, 3, 1);
    if (!ending) return;
    if (!recording.is("present", index, frame)) this.stroke(this.outline(pose), "followed", 1.5 * pixel);
    if (recording.incidentsOf[index].some(({ kind, frame }) => kind === "missed" && frame === ending.frame)) {
      this.context.setLineDash([6 * pixel, 4 * pixel]);
      this.stroke(pathThrough([pose, { x: pose.goalX, y: pose.goalY }]), "missed", 2 * pixel);
      this.context.setLineDash([]);
    }
  }

  /** `width` is in pixels. The dots are equally far apart in time, so they show the planned speed. */
  drawPlan({ index }, frame, width, alpha) {
    const plan = this.recording.line(this.recording.plans, index, frame);
    this.stroke(pathThrough(plan), "plan", 0.6 * width * this.pixel, alpha);
    for (const { x, y } of plan) this.fill(this.circle(x, y, width * this.pixel), "plan", alpha);
  }

  /** The baseline's cars at the same moment, and the path of the selected one. */
  drawGhosts(time, selected) {
    const { recording, pixel } = this;
    const { baseline } = recording;
    const ghost = recording.ghostOf(selected);
    if (ghost !== undefined) {
      const latest = Math.min(time, baseline.frames - 1);
      const until = baseline.ending(ghost, Math.floor(latest))?.frame ?? latest;
      this.stroke(pathThrough(baseline.path(ghost, until, PATH_SECONDS, PATH_SECONDS)), "ghost", 2 * pixel, 0.9);
    }
    for (const pose of time < baseline.frames ? baseline.poses(time) : []) {
      if (!this.nearView(pose.x, pose.y)) continue;
      const alpha = selected === null || pose.index === ghost ? 1 : 0.5;
      this.drawHalo(pose, baseline.halo(pose.index, Math.floor(time)), "ghost", alpha);
      this.fill(this.outline(pose), "ghost", 0.2 * alpha);
      this.stroke(this.outline(pose), "ghost", 2 * pixel, alpha);
    }
  }

  outline(pose) {
    return this.placed(this.body, pose, pose.length / 2, pose.width / 2);
  }

  drawGoal({ goalX, goalY }, color, alpha) {
    if (this.recording.goalRadius === null) return;
    const ring = this.circle(goalX, goalY, this.recording.goalRadius);
    this.fill(ring, color, 0.15 * alpha);
    this.stroke(ring, color, Math.max(0.14, this.pixel), alpha);
  }

  drawLogs(indices, time, withBox) {
    const { context, recording } = this;
    context.setLineDash([2 * this.pixel, 3 * this.pixel]); // finer than any road marking
    for (const index of indices) {
      const log = recording.log(index);
      if (!log.length) continue;
      this.stroke(pathThrough(log), "log", (withBox ? 2 : 1) * this.pixel, withBox ? 1 : 0.55);
      const { start, stepsPerFrame } = recording.logs;
      const logged = withBox && log[Math.round(start + time * stepsPerFrame)];
      if (logged) {
        const { length, width } = recording.pose(index, time);
        this.stroke(this.placed(this.body, logged, length / 2, width / 2), "log", 1.5 * this.pixel);
      }
    }
    context.setLineDash([]);
  }

  /** The blind sector is shaded. */
  drawFieldOfView({ x, y, heading }) {
    const { senses, sight } = this.recording;
    if (!senses.field_of_view) return;
    const half = (senses.field_of_view * Math.PI) / 360;
    const sector = pathThrough([{ x, y }]);
    sector.arc(x, y, sight.range, heading + half, heading - half + 2 * Math.PI);
    this.fill(sector, "outline", 0.2);
  }

  drawObservation(pose, observation, time) {
    const { recording, pixel } = this;
    const { rayAngles, rayRange } = recording;
    const { segments, segmentKinds } = recording.policyOf(pose.index).observed;
    const roads = SEGMENT_COLORS.map(() => []);
    for (const i of observation.roads) {
      const [x0, y0, x1, y1] = segments.subarray(4 * i, 4 * i + 4);
      roads[segmentKinds[i]].push({ x: x0, y: y0 }, { x: x1, y: y1 }, null);
    }
    roads.forEach((points, kind) => {
      this.stroke(pathThrough(points), SEGMENT_COLORS[kind], (kind === 2 ? 2.5 : 1.3) * pixel);
    });
    const [errorsX, errorsY] = observation.errors;
    for (const [slot, id] of observation.partners.entries()) {
      const partner = recording.pose(recording.indexOf.get(id), time);
      partner.x += errorsX[slot] ?? 0;
      partner.y += errorsY[slot] ?? 0;
      const frame = this.placed(this.body, partner, partner.length / 2 + 0.4, partner.width / 2 + 0.4);
      this.stroke(frame, "seen_object", 1.5 * pixel);
    }

    const from = recording.pose(pose.index, observation.frame);
    if (observation.picture) {
      const { span, ahead } = recording.policyOf(pose.index).raster;
      const square = polygon([[ahead, 0.5], [ahead, -0.5], [ahead - 1, -0.5], [ahead - 1, 0.5]]);
      this.stroke(this.placed(square, observation.frame < Math.floor(time) ? from : pose, span, span), "seen_edge", 1.5 * pixel);
    }
    const drawRay = (ray, distance, color) => {
      const angle = from.heading + rayAngles[ray];
      const end = { x: from.x + distance * Math.cos(angle), y: from.y + distance * Math.sin(angle) };
      const hit = distance < rayRange - 0.05;
      this.stroke(pathThrough([pose, end]), color, pixel, hit ? 0.6 : 0.25);
      if (hit) this.fill(this.circle(end.x, end.y, 2.4 * pixel), color);
    };
    observation.edgeRays?.forEach((distance, ray) => drawRay(ray, distance, "seen_edge"));
    observation.objectRays?.forEach((distance, ray) => {
      if (distance < rayRange - 0.05) drawRay(ray, distance, "seen_object");
    });
  }

  drawHalo({ x, y, length }, kind, rim, alpha = 1) {
    if (!kind) return;
    const halo = this.circle(x, y, Math.max(0.85 * length, 9 * this.pixel));
    this.fill(halo, kind, 0.24 * alpha);
    this.stroke(halo, rim, 1.5 * this.pixel, alpha);
  }

  drawObject(pose, frame, selected, hidden) {
    const { recording, pixel } = this;
    const is = (flag) => recording.is(flag, pose.index, frame);
    const type = recording.objects.type[pose.index];
    const trouble = recording.halo(pose.index, frame);
    const color = (is("driven") && trouble) || (selected ? "followed" : is("driven") ? "agent" : recording.typeColors[type]);
    this.drawHalo(pose, trouble, selected ? "followed" : trouble);
    const alpha = is("covered") || hidden ? 0.32 : 1;
    const body = this.outline(pose);
    this.fill(body, color, alpha);
    if (hidden && pose.length >= 8 * pixel) {
      this.context.setLineDash([3 * pixel, 3 * pixel]);
      this.stroke(body, color, pixel, 0.7);
      return this.context.setLineDash([]);
    }
    // From far away an outline would swallow the colour.
    if (pose.length < 8 * pixel) return this.stroke(body, color, 2 * pixel, alpha);
    this.stroke(body, "outline", 0.09, alpha);
    if (type !== PEDESTRIAN) {
      this.fill(this.placed(this.windscreen, pose, pose.length / 2, pose.width / 2), "outline", 0.75 * alpha);
    }
  }

  /** A name above the upper of these poses, and one below the other, so that they never overlap. */
  drawNames(poses) {
    const { context, pixel } = this;
    poses.toSorted((a, b) => b.y - a.y).forEach((pose, place) => {
      const { name } = pose;
      const reach = (Math.abs(Math.sin(pose.heading)) * pose.length + Math.abs(Math.cos(pose.heading)) * pose.width) / 2;
      context.save();
      context.translate(pose.x, pose.y + (place ? -1 : 1) * (reach + 11 * pixel));
      context.scale(pixel, -pixel);
      Object.assign(context, { font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
      const width = context.measureText(name).width + 12;
      const tag = new Path2D();
      tag.roundRect(-width / 2, -9, width, 18, 4);
      this.fill(tag, "outline", 0.9);
      Object.assign(context, { fillStyle: this.colors.white, globalAlpha: 1 });
      context.fillText(name, 0, 1);
      context.restore();
    });
  }

  /** A cross where an incident of the selected agent began. */
  drawIncident({ x, y, kind }) {
    const arm = 4 * this.pixel;
    const corner = (right, up) => ({ x: x + right * arm, y: y + up * arm });
    const cross = pathThrough([corner(-1, -1), corner(1, 1), null, corner(-1, 1), corner(1, -1)]);
    this.stroke(cross, "kerb", 4.5 * this.pixel);
    this.stroke(cross, kind, 2 * this.pixel);
  }

  /** The index of the object at a world point, or null. Small ones are given some slack. */
  pick(point, time) {
    let [best, least] = [null, 8 / this.camera.scale];
    for (const { index, x, y, heading, length, width } of this.recording.poses(time)) {
      const [dx, dy, cos, sin] = [point.x - x, point.y - y, Math.cos(heading), Math.sin(heading)];
      const gap = Math.max(Math.abs(dx * cos + dy * sin) - length / 2, Math.abs(dy * cos - dx * sin) - width / 2);
      if (gap < least) [best, least] = [index, gap];
    }
    return best;
  }
}
