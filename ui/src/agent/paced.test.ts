import { afterEach, expect, test, vi } from "vitest";
import { paced } from "./paced";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

test("the first token is drawn at the next frame, and those that follow it closely are drawn together", () => {
  vi.useFakeTimers();
  vi.stubGlobal("requestAnimationFrame", (callback: () => void) => setTimeout(callback, 1));
  const draw = vi.fn();
  const ask = paced(draw);

  ask();
  vi.advanceTimersByTime(1);
  expect(draw).toHaveBeenCalledTimes(1);
  for (let token = 0; token < 10; token++) {
    ask();
    vi.advanceTimersByTime(2);
  }
  vi.runAllTimers();
  expect(draw).toHaveBeenCalledTimes(2);
});
