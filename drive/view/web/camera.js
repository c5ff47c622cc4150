// Which part of the world the canvas shows, and the gestures that change it.

const SCALE_LIMITS = [0.02, 120]; // CSS pixels a metre
const CLICK_SLACK = 5; // pixels that a click may move

class Camera {
  constructor(canvas) {
    this.canvas = canvas;
    this.x = this.y = 0;
    this.scale = 1;
  }

  /** The scale at which a box fills the canvas. */
  scaleFor([left, bottom, right, top]) {
    const { clientWidth, clientHeight } = this.canvas;
    const extent = (low, high) => Math.max(60, (high - low) * 1.06 + 20);
    return Math.max(SCALE_LIMITS[0], Math.min(clientWidth / extent(left, right), clientHeight / extent(bottom, top)));
  }

  fit(box) {
    this.x = (box[0] + box[2]) / 2;
    this.y = (box[1] + box[3]) / 2;
    this.scale = this.scaleFor(box);
  }

  toWorld({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return {
      x: this.x + (clientX - left - width / 2) / this.scale,
      y: this.y - (clientY - top - height / 2) / this.scale,
    };
  }

  /** Move the picture by so many pixels. */
  pan(right, down) {
    this.x -= right / this.scale;
    this.y += down / this.scale;
  }

  /** The world point `fixed` stays where it is on the screen. */
  zoom(factor, fixed = this) {
    const scale = Math.min(SCALE_LIMITS[1], Math.max(SCALE_LIMITS[0], this.scale * factor));
    const kept = this.scale / scale;
    [this.x, this.y] = [fixed.x + (this.x - fixed.x) * kept, fixed.y + (this.y - fixed.y) * kept];
    this.scale = scale;
  }

  /** Calls `pan(right, down)`, `zoom(factor, point)`, `click(point)` and `hover(point)`. */
  listen({ pan, zoom, click, hover }) {
    const { canvas } = this;
    const pointers = new Map();
    let dragging = false;
    const distance = (a, b) => Math.max(1, Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY));

    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      dragging = pointers.size > 1;
    });
    canvas.addEventListener("pointermove", (event) => {
      const before = pointers.get(event.pointerId);
      if (!before) return hover(this.toWorld(event));
      dragging ||= distance(event, before) > CLICK_SLACK;
      if (!dragging) return;
      const other = [...pointers.values()].find((pointer) => pointer !== before);
      if (other) zoom(distance(event, other) / distance(before, other), this.toWorld(other));
      else pan(event.clientX - before.clientX, event.clientY - before.clientY);
      pointers.set(event.pointerId, event);
    });
    for (const end of ["pointerup", "pointercancel"]) canvas.addEventListener(end, (event) => pointers.delete(event.pointerId));
    // The first click of a double one may move the camera, so the second would miss.
    canvas.addEventListener("click", (event) => dragging || event.detail > 1 || click(this.toWorld(event)));
    canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
        zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), this.toWorld(event));
      },
      { passive: false },
    );
  }
}
