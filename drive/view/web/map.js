// Everything on the canvas: roads, lights, objects, and what the selected agent sees.

const polygon = (corners) => pathThrough([...corners, corners[0]].map(([x, y]) => ({ x, y })));
const PEDESTRIAN = 2;
const REACH = 50; // metres from an object's centre that its box or its trail may cover
const TRAIL_SECONDS = 1.5;
const SELECTED_PATH_SECONDS = 20; // before and after the present
const SEGMENT_COLORS = ["seen_line", "seen_lane", "seen_edge"];

class MapView {
  constructor(canvas, camera, recording) {
    Object.assign(this, { canvas, camera, recording, colors: recording.colors });
    this.context = canvas.getContext("2d", { alpha: false });
    this.scenery = new Scenery(recording);
    this.body = polygon(recording.body);
    this.windscreen = polygon(recording.windscreen);
    this.octagon = polygon(recording.octagon);
  }

  /** `selected` is an object's index or null, and `observation` what it observes or null. */
  draw(time, selected, observation, showLog) {
    const { canvas, camera, context, recording } = this;
    const size = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    this.scenery.draw(context, { x: camera.x, y: camera.y, scale: camera.scale * devicePixelRatio });
    this.pixel = 1 / camera.scale;
    context.lineJoin = "round";

    const frame = Math.floor(time);
    const everyone = recording.poses(time);
    const poses = everyone.filter(({ x, y }) => this.nearView(x, y));
    this.drawControls(frame);
    if (observation) this.drawObservation(recording.pose(selected, time), observation, time);
    for (const pose of everyone) {
      if (pose.index === selected || !recording.is("active", pose.index, frame)) continue;
      if (this.nearView(pose.goalX, pose.goalY)) this.drawGoal(pose, "agent", 0.6);
      if (!this.nearView(pose.x, pose.y)) continue;
      this.stroke(this.drivenPath(pose, frame, TRAIL_SECONDS, 0), "agent", 0.5 * pose.width, 0.28);
    }
    if (showLog) this.drawLogs(selected === null ? recording.agents : [selected], time, selected !== null);
    if (selected !== null) {
      const pose = recording.pose(selected, time);
      const path = this.drivenPath(pose, frame, SELECTED_PATH_SECONDS, SELECTED_PATH_SECONDS);
      this.stroke(path, "followed", 2 * this.pixel, 0.9);
      if (recording.is("active", selected, frame)) this.drawGoal(pose, "followed", 1);
    }
    for (const pose of poses) this.drawObject(pose, frame, pose.index === selected);
    for (const incident of recording.incidents) {
      const index = recording.indexOf.get(incident.id);
      if (index === selected && incident.frame <= frame) this.drawIncident(index, incident);
    }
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
    const bar = pathThrough([{ x: 0, y: -1.5 }, { x: 0, y: 1.5 }]);
    controls.x.forEach((x, i) => {
      if (!this.nearView(x, controls.y[i])) return;
      const pose = { x, y: controls.y[i], heading: controls.heading[i] };
      const sign = controls.stopSign[i];
      const color = sign ? "white" : lightColors[controls.light[i * frames + frame]];
      this.stroke(this.placed(bar, pose, 1, 1), color, Math.max(sign ? 0.4 : 0.7, 1.2 * this.pixel));
      if (sign) {
        this.fill(this.placed(this.octagon, pose, 0.95, 0.95), "white");
        this.fill(this.placed(this.octagon, pose, 0.78, 0.78), "stop_sign");
      }
    });
  }

  /** The unbroken path through `pose`, from so many seconds before it to so many after. */
  drivenPath(pose, frame, before, after) {
    const { recording } = this;
    const [x, y] = [recording.objects.x, recording.objects.y].map((v) => recording.series(v, pose.index));
    let first = frame;
    while (first > Math.max(0, frame - before / recording.dt) && recording.continues(pose.index, first - 1)) first--;
    const points = [];
    for (let t = first; t <= frame; t++) points.push({ x: x[t], y: y[t] });
    points.push(pose);
    for (let t = frame; t < frame + after / recording.dt && recording.continues(pose.index, t); t++) {
      points.push({ x: x[t + 1], y: y[t + 1] });
    }
    return pathThrough(points);
  }

  drawGoal({ goalX, goalY }, color, alpha) {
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
      const logged = withBox && start !== null && log[Math.round(start + time * stepsPerFrame)];
      if (logged) {
        const { length, width } = recording.pose(index, time);
        this.stroke(this.placed(this.body, logged, length / 2, width / 2), "log", 1.5 * this.pixel);
      }
    }
    context.setLineDash([]);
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
    for (const id of observation.partners) {
      const partner = recording.pose(recording.indexOf.get(id), time);
      const frame = this.placed(this.body, partner, partner.length / 2 + 0.4, partner.width / 2 + 0.4);
      this.stroke(frame, "seen_object", 1.5 * pixel);
    }

    const from = recording.pose(pose.index, observation.frame);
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

  drawObject(pose, frame, selected) {
    const { recording, pixel } = this;
    const is = (flag) => recording.is(flag, pose.index, frame);
    const type = recording.objects.type[pose.index];
    let color = selected ? "followed" : is("driven") ? "agent" : recording.typeColors[type];
    if (is("driven") && (is("collided") || is("offroad"))) {
      color = is("collided") ? "collision" : "offroad";
      const halo = this.circle(pose.x, pose.y, Math.max(0.85 * pose.length, 9 * pixel));
      this.fill(halo, color, 0.24);
      this.stroke(halo, selected ? "followed" : color, 1.5 * pixel);
    }
    const alpha = is("covered") ? 0.32 : 1;
    const body = this.placed(this.body, pose, pose.length / 2, pose.width / 2);
    this.fill(body, color, alpha);
    // From far away an outline would swallow the colour.
    if (pose.length < 8 * pixel) return this.stroke(body, color, 2 * pixel, alpha);
    this.stroke(body, "outline", 0.09, alpha);
    if (type !== PEDESTRIAN) {
      this.fill(this.placed(this.windscreen, pose, pose.length / 2, pose.width / 2), "outline", 0.75 * alpha);
    }
  }

  /** A cross where an incident of the selected agent began. */
  drawIncident(index, { frame, kind }) {
    const { x, y } = this.recording.pose(index, frame);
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
