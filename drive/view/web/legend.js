// The colours, in the system's light or dark mode, and what they mean.

const DARK = matchMedia("(prefers-color-scheme: dark)");

/** Sets `recording.palette` for the canvas, and a CSS variable for each colour. */
function applyColors(recording) {
  recording.palette = { ...recording.colors, ...(DARK.matches && recording.darkColors) };
  for (const [name, color] of Object.entries(recording.palette)) document.body.style.setProperty(`--${name}`, color);
}

/** Only what this replay can show is listed. */
function showLegend({ objects, policies, controls, scenery, logs, routes, plans, baseline, kinds, kindNames, sight, senses }) {
  const seesRoads = policies.some(({ observed }) => observed.roads);
  const seesPictures = policies.some(({ observed }) => observed.pictures.length);
  const seesLines = policies.some(({ observed }) => observed.id && !observed.pictures.length);
  const isLight = controls.stopSign.includes(0);
  const entries = [
    ["agent", "box", "agent"],
    ["followed", "box", "selected"],
    routes.id.length ? ["followed", "box faded", "route"] : ["agent", "ring", "goal"],
    ["plan", "line", plans.id.length && "plan"],
    ["followed", "line", "driven path"],
    ["vehicle", "box", "other vehicle"],
    ["pedestrian", "dot", objects.type.includes(PEDESTRIAN) && "pedestrian"],
    ["cyclist", "box", objects.type.includes(CYCLIST) && "cyclist"],
    ["agent", "box faded", scenery.decks.length && "under a bridge"],
    ["ghost", "outline", baseline && `baseline ${baseline.name}`],
    ...kinds.map((kind) => [kind, "dot", kindNames[kind]]),
    ["ink", "ring", baseline?.incidents.length && "incident of the baseline"],
    ["ink", "cross", kinds.length && "where an incident began"],
    ["red", "lights", isLight && "traffic light"],
    ["zebra", "bar", isLight && controls.light.includes(0) && "light unknown"],
    ["red", "sign", controls.stopSign.includes(1) && "stop sign"],
    ["log", "line dotted", logs && "logged path"],
    ["vehicle", "unseen", sight && "not seen"],
    ["outline", "box faded", senses.field_of_view && "outside the field of view"],
    ["seen_edge", "line", seesPictures && "edge of the picture"],
    ["seen_object", "line", seesLines && "object seen"],
    ["seen_edge", "line", seesLines && "edge seen"],
    ["seen_lane", "line", seesRoads && "lane seen"],
    ["seen_line", "line", seesRoads && "line seen"],
  ];
  for (const [color, shape, text] of entries.filter(([, , text]) => text)) {
    byId("legend").append(element("li", {}, swatch(color, shape), text));
  }
  const small = matchMedia("(max-width: 700px), (max-height: 500px)");
  small.onchange = () => (byId("meanings").open = !small.matches);
  small.onchange();
}
