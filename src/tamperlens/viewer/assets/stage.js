// Zoom and pan. Both planes of the stage are SVGs in the photo's own pixels, so a view is only a viewBox.

const MAX_SCALE = 48;
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Stage {
  #fitted = true;
  #scale = 1; // screen pixels per photo pixel
  #centre = [0, 0]; // in photo pixels
  #pointers = new Map();

  constructor(element, size, onZoom) {
    Object.assign(this, { element, size, onZoom });
    new ResizeObserver(() => this.#draw()).observe(element);
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    element.addEventListener("dblclick", (event) => this.zoom(2.5, this.#offset(event)));
    element.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      element.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#offset(event));
    });
    element.addEventListener("pointermove", (event) => this.#drag(event));
    element.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    element.addEventListener("keydown", (event) => {
      if (!PAN_KEYS[event.key] || this.#fitted) return;
      event.preventDefault();
      this.#pan(PAN_KEYS[event.key].map((direction) => 60 * direction));
    });
  }

  fit() {
    this.#fitted = true;
    this.#draw();
  }

  /** Zoom by `factor`, keeping still the point at `anchor`, in screen pixels from the stage's middle. */
  zoom(factor, anchor = [0, 0]) {
    const scale = clamp(this.#scale * factor, Math.min(this.#fitScale, this.#scale), MAX_SCALE);
    this.#moveTo(scale, this.#centre.map((at, axis) => at + anchor[axis] * (1 / this.#scale - 1 / scale)));
  }

  /** One pixel of the photo to one of the page, even if that is smaller than the stage. */
  showNative() {
    this.#moveTo(1, this.#centre);
  }

  /** Fill most of the stage with a box of the photo. */
  show([x, y, width, height]) {
    const [across, down] = this.#room;
    const scale = Math.max(Math.min(0.75 * Math.min(across / width, down / height), 16), this.#fitScale);
    this.#moveTo(scale, [x + width / 2, y + height / 2]);
  }

  get #room() {
    return [this.element.clientWidth, this.element.clientHeight];
  }

  get #fitScale() {
    const margin = this.#room[0] > 600 ? 32 : 0;
    return Math.min(...this.#room.map((side, axis) => (side - margin) / this.size[axis]), MAX_SCALE);
  }

  #offset({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [clientX - left - width / 2, clientY - top - height / 2];
  }

  #moveTo(scale, centre) {
    this.#fitted = Math.abs(scale / this.#fitScale - 1) <= 0.001;
    this.#scale = scale;
    this.#centre = centre;
    this.#draw();
  }

  #pan(shift) {
    this.#moveTo(this.#scale, this.#centre.map((at, axis) => at - shift[axis] / this.#scale));
  }

  #wheel(event) {
    const inScrollingColumn = getComputedStyle(this.element.parentElement).position !== "sticky";
    if (inScrollingColumn && this.#fitted && !event.ctrlKey) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    this.zoom(Math.exp(clamp(-pixels * (event.ctrlKey ? 0.01 : 0.002), -0.5, 0.5)), this.#offset(event));
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const now = this.#offset(event);
    this.#pointers.set(event.pointerId, now);
    const [, other] = [...this.#pointers].find(([id]) => id !== event.pointerId) ?? [];
    if (!other) return this.#pan([now[0] - before[0], now[1] - before[1]]);
    const spread = ([x, y]) => Math.max(Math.hypot(x - other[0], y - other[1]), 1);
    this.zoom(spread(now) / spread(before), other);
  }

  #draw() {
    if (!(this.#fitScale > 0)) return; // hidden, as when printing
    if (this.#fitted) this.#scale = this.#fitScale;
    const span = this.#room.map((side) => side / this.#scale);
    this.#centre = this.#centre.map((at, axis) => {
      const slack = Math.max(this.size[axis] - span[axis], 0) / 2;
      return clamp(at, this.size[axis] / 2 - slack, this.size[axis] / 2 + slack);
    });
    const viewBox = [...this.#centre.map((at, axis) => at - span[axis] / 2), ...span].join(" ");
    for (const plane of this.element.querySelectorAll(".plane")) {
      plane.setAttribute("viewBox", viewBox);
      plane.style.setProperty("--unit", 1 / this.#scale);
    }
    this.element.classList.toggle("zoomed", !this.#fitted);
    this.element.classList.toggle("magnified", this.#scale >= 4);
    this.onZoom(this.#scale, this.#fitted);
  }
}
