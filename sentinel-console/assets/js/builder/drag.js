// Dragging by mouse, pen or finger. A press that does not move stays a click.

const SLACK = 4;

/**
 * Makes `handle` draggable onto elements that fit the selector `onto`. `move` gets each pointer
 * event, and `drop` the element under the pointer at the end, or null.
 */
export function draggable(handle, { onto, move, drop }) {
  handle.addEventListener("pointerdown", (start) => {
    if (start.button !== 0) return;
    const over = new AbortController();
    const listen = (type, listener) => handle.addEventListener(type, listener, { signal: over.signal });
    let [hasMoved, target] = [false, null];

    function aim(element) {
      target?.classList.remove("drop-here");
      element?.classList.add("drop-here");
      target = element;
    }
    function end(element) {
      over.abort();
      aim(null);
      if (!hasMoved) return;
      // The browser follows the release with a click, which would add the piece a second time.
      addEventListener("click", (click) => click.stopPropagation(), {
        capture: true,
        once: true,
        signal: AbortSignal.timeout(0),
      });
      drop(element);
    }

    handle.setPointerCapture(start.pointerId);
    listen("pointermove", (event) => {
      hasMoved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > SLACK;
      if (!hasMoved) return;
      aim(document.elementFromPoint(event.clientX, event.clientY)?.closest(onto) ?? null);
      move(event);
    });
    listen("pointerup", () => end(target));
    listen("pointercancel", () => end(null));
  });
  return handle;
}
