// The roads. They are painted once on a sheet larger than the view, which then only slides.

const SHEET_MARGIN = 200; // device pixels on each side
const WIDEST_STROKE = 4; // metres

function pathThrough(points) {
  const path = new Path2D();
  let drawing = false;
  for (const point of points) {
    if (point) path[drawing ? "lineTo" : "moveTo"](point.x, point.y);
    drawing = Boolean(point);
  }
  return path;
}

class Scenery {
  constructor({ scenery }) {
    const starts = startsOf(scenery.count);
    this.decks = scenery.decks;
    this.shapes = Array.from(scenery.style, (style, i) => {
      const [x, y] = [scenery.x, scenery.y].map((values) => values.subarray(starts[i], starts[i + 1]));
      const [name, width] = scenery.styles[style];
      return {
        color: name,
        width,
        z: scenery.z[i],
        path: pathThrough(Array.from(x, (_, k) => ({ x: x[k], y: y[k] }))),
        box: [Math.min(...x), Math.min(...y), Math.max(...x), Math.max(...y)],
      };
    });
    this.sheet = document.createElement("canvas");
    this.painted = null;
  }

  /** Fills the canvas. `view` is a centre, a scale in device pixels and a palette. Leaves the context in metres. */
  draw(context, view) {
    const { width, height } = context.canvas;
    const slide = () => [(this.painted.x - view.x) * view.scale, (view.y - this.painted.y) * view.scale];
    const size = [width + 2 * SHEET_MARGIN, height + 2 * SHEET_MARGIN];
    const fits = this.sheet.width === size[0] && this.sheet.height === size[1];
    const looksSame = this.painted?.scale === view.scale && this.painted.palette === view.palette;
    if (!fits || !looksSame || slide().some((d) => Math.abs(d) > SHEET_MARGIN)) {
      [this.sheet.width, this.sheet.height] = size;
      this.paint(view);
    }
    // Whole pixels keep the sheet sharp.
    const [left, top] = slide().map((d) => Math.round(d) - SHEET_MARGIN);
    context.resetTransform();
    context.drawImage(this.sheet, left, top);
    context.translate(left, top);
    context.transform(...this.transform);
  }

  paint({ x, y, scale, palette }) {
    const { width, height } = this.sheet;
    const context = this.sheet.getContext("2d", { alpha: false });
    const [left, top] = [width / 2 - x * scale, height / 2 + y * scale];
    this.painted = { x, y, scale, palette };
    this.transform = [scale, 0, 0, -scale, left, top];
    context.fillStyle = palette.ground;
    context.fillRect(0, 0, width, height);
    context.lineJoin = "round";
    context.setTransform(...this.transform);

    const view = [-left / scale, (top - height) / scale, (width - left) / scale, top / scale];
    const shapes = this.shapes.filter((shape) => nearBox(shape.box, view));
    paintShapes(context, palette, shapes);
    for (const deck of this.decks.filter((box) => nearBox(box, view))) {
      // A clip on whole pixels leaves no seam between neighbouring decks.
      const [x0, x1] = [deck[0], deck[2]].map((edge) => Math.round(left + edge * scale));
      const [y0, y1] = [deck[3], deck[1]].map((edge) => Math.round(top - edge * scale));
      context.save();
      context.resetTransform();
      context.beginPath();
      context.rect(x0, y0, x1 - x0, y1 - y0);
      context.clip();
      context.setTransform(...this.transform);
      paintShapes(context, palette, shapes.filter((shape) => shape.z > deck[4] && nearBox(shape.box, deck)));
      context.restore();
    }
  }
}

function nearBox(a, b) {
  const gap = Math.max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3]);
  return gap < WIDEST_STROKE;
}

function paintShapes(context, palette, shapes) {
  let current = null;
  for (const { color, width, path } of shapes) {
    if (color !== current) {
      current = color;
      context.fillStyle = context.strokeStyle = palette[color];
      context.lineWidth = width;
    }
    if (width) context.stroke(path);
    else context.fill(path);
  }
}
