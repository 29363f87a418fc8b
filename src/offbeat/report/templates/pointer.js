// Pointing, tapping and the arrow keys show a period's values. Dragging zooms.
const [SHORTEST_DRAG, SNAP] = [12, 10];

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// `describe` gives the words for a point, and `zoom` takes the two ends of a drag.
function follow({ svg, frame: { x, y, top, bottom, left, right } }, points, tip, { describe, zoom }) {
  const [brush, rule, ring] = ["brush", "rule", "ring"].map((name) => node("path", { class: name }));
  svg.append(brush, rule, ring);
  svg.setAttribute("tabindex", 0);
  svg.setAttribute("aria-label", "Chart. The left and right arrow keys read it, one period at a time.");
  let [current, start] = [-1, null];

  function point(index) {
    const at = points[(current = index)];
    tip.hidden = !at;
    rule.setAttribute("d", at ? `M${x(at.x)},${top}V${bottom}` : "");
    ring.setAttribute("d", at?.value == null ? "" : `M${x(at.x) - 4},${y(at.value)}a4,4 0 1 0 0,-.01Z`);
    if (!at) return;
    tip.replaceChildren(...describe(at));
    const beside = x(at.x) > (left + right) / 2 ? x(at.x) - 14 - tip.offsetWidth : x(at.x) + 14;
    Object.assign(tip.style, { left: `${clamp(beside, 0, svg.clientWidth - tip.offsetWidth)}px`, top: `${top}px` });
  }

  const place = (event) => {
    const box = svg.getBoundingClientRect();
    return [clamp(event.clientX - box.left, left, right), event.clientY - box.top];
  };

  // The nearest period, unless a flagged point is within reach: among thousands it would be too hard to hit.
  function nearest([across, down]) {
    const distances = points.map((at) => {
      const [dx, dy] = [Math.abs(x(at.x) - across), Math.abs(y(at.value) - down)];
      return at.kind && Math.hypot(dx, dy) < SNAP && points.length > (right - left) / 3
        ? Math.hypot(dx, dy) - SNAP
        : dx + dy / 1e6;
    });
    return distances.indexOf(extent(distances)[0]);
  }

  function release() {
    start = null;
    brush.setAttribute("d", "");
  }

  svg.onpointerdown = (event) => {
    if (event.button || event.target.closest(".tag")) return;
    svg.setPointerCapture(event.pointerId);
    [start] = place(event);
    point(nearest(place(event)));
  };
  svg.onpointermove = (event) => {
    if (start !== null) brush.setAttribute("d", `M${start},${top}H${place(event)[0]}V${bottom}H${start}Z`);
    point(nearest(place(event)));
  };
  svg.onpointerup = (event) => {
    const ends = [start ?? place(event)[0], place(event)[0]].sort((a, b) => a - b);
    release();
    if (ends[1] - ends[0] >= SHORTEST_DRAG) zoom(ends.map(x.invert));
  };
  // A finger that lifts has left too, but then the values are to stay.
  svg.onpointerleave = (event) => event.pointerType === "mouse" && point(-1);
  svg.onpointercancel = svg.onblur = () => {
    release();
    point(-1);
  };
  svg.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Escape") point(-1);
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    point(current < 0 ? points.length - 1 : clamp(current + step, 0, points.length - 1));
  };
}
