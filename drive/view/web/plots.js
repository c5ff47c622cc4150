// The selected object's speed, actions and reward terms over time.

const PLOT_COLORS = { speed: "var(--accent)", action: "var(--action)", reward: "var(--reward)" };

function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const brief = (value, digits) => String(Number(value.toPrecision(digits))).replace("-", "−");

class Plots {
  constructor(container, recording, seek) {
    Object.assign(this, { container, recording, seek, plots: [] });
  }

  select(index) {
    this.plots = index === null ? [] : this.seriesOf(index).map((series) => this.plot(series));
    this.container.replaceChildren(...this.plots.map((plot) => plot.figure));
  }

  seriesOf(index) {
    const { recording } = this;
    const row = recording.objects.row[index];
    const series = (values, at, flag, lag = 0) =>
      recording.series(values, at).map((value, frame) => (frame >= lag && recording.is(flag, index, frame - lag) ? value : NaN));
    const values = series(recording.objects.speed, index, "present");
    const speed = { name: "speed", unit: "m/s", values, range: [0, 1], color: PLOT_COLORS.speed };
    if (row < 0) return [speed];

    const policy = recording.policyOf(index);
    const actions = policy.actions.map((action) => ({
      ...action,
      values: series(action.values, policy.rows.indexOf(row), "active"),
      color: PLOT_COLORS.action,
    }));
    const rewards = recording.rewards.map((term) => {
      const values = series(term.values, row, "active", 1); // a frame has the reward of the step that led to it
      const total = values.reduce((sum, value) => sum + (value || 0), 0);
      return { name: `reward: ${term.name}`, unit: `(sum ${brief(total, 3)})`, values, range: [0, 0], color: PLOT_COLORS.reward };
    });
    return [speed, ...actions, ...rewards.filter((term) => term.values.some((value) => value))];
  }

  plot({ name, unit, values, range, color }) {
    const known = values.filter((value) => !Number.isNaN(value));
    const low = known.reduce((a, b) => Math.min(a, b), range[0]);
    const high = known.reduce((a, b) => Math.max(a, b), range[1]);
    const height = (value) => ((high - value) / (high - low)).toFixed(3);
    const last = Math.max(1, values.length - 1);
    const line = Array.from(values, (value, frame) => {
      if (Number.isNaN(value)) return "";
      return `${frame && !Number.isNaN(values[frame - 1]) ? "L" : "M"}${frame} ${height(value)}`;
    });

    const readout = element("b");
    const cursor = element("div", { className: "cursor" });
    const area = element(
      "div",
      { className: "plot" },
      svgElement(
        "svg",
        { viewBox: `0 0 ${last} 1`, preserveAspectRatio: "none" },
        svgElement("path", { class: "zero", d: `M0 ${height(0)}H${last}` }),
        svgElement("path", { d: line.join("") }),
      ),
      element("small", { className: "high" }, brief(high, 2)),
      element("small", { className: "low" }, brief(low, 2)),
      cursor,
    );
    area.style.setProperty("--line", color);
    const seek = (event) => {
      const { left, width } = area.getBoundingClientRect();
      this.seek(Math.round(((event.clientX - left) / width) * last));
    };
    // A finger may be about to scroll the panel, so it seeks only by a tap or a sideways drag.
    let pressed = null;
    area.onclick = seek;
    area.onpointerdown = area.onpointermove = (event) => {
      if (event.type === "pointerdown") pressed = event;
      if (event.buttons !== 1 || !pressed) return;
      const [across, down] = ["clientX", "clientY"].map((axis) => Math.abs(event[axis] - pressed[axis]));
      if (event.pointerType === "mouse" || across > down + CLICK_SLACK) seek(event);
    };
    const figure = element("figure", {}, element("figcaption", {}, element("span", {}, name), readout), area);
    const show = (frame) => {
      const value = values[frame];
      readout.textContent = `${Number.isNaN(value) ? "–" : brief(value, 3)} ${unit}`;
      cursor.style.left = `${(100 * frame) / last}%`;
    };
    return { figure, show };
  }

  show(frame) {
    for (const plot of this.plots) plot.show(frame);
  }
}
