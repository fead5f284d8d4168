/** Most of what a token costs is the browser's frame, and text that moves 20 times a second looks fluent. */
const GAP_MS = 40;

/** Gives a function that asks for `draw`: at the next frame after a quiet spell, and otherwise once the gap is over. */
export function paced(draw: () => void) {
  let asked = false;
  let drawnAt = -Infinity;
  const atNextFrame = () =>
    requestAnimationFrame(() => {
      asked = false;
      drawnAt = performance.now();
      draw();
    });

  return () => {
    if (asked) return;
    asked = true;
    const wait = drawnAt + GAP_MS - performance.now();
    if (wait > 0) setTimeout(atNextFrame, wait);
    else atNextFrame();
  };
}
