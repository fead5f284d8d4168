import { expect, test } from "vitest";
import { around, growDown, growEndUp, growUp, lastPage, trimmed, within } from "./drawn-turns";

test("a turn near the end is drawn as part of it, and one far above in a stretch of its own", () => {
  expect(within(around(lastPage(500), 470), 500)).toEqual({ start: 460 });
  expect(within(around(lastPage(500), 100), 500)).toEqual({ start: 480, stretch: { from: 90, to: 120 } });
});

test.each([growDown, growEndUp])("a gap closes from either side", (grow) => {
  expect(within(grow(around(lastPage(100), 45)), 100)).toEqual({ start: 35 });
});

test("nothing is drawn above the first turn", () => {
  expect(growUp(around(lastPage(100), 12)).stretch).toEqual({ from: 0, to: 32 });
  expect(growUp(lastPage(25))).toEqual({ start: 0 });
});

test("an edit that shortens the thread leaves its last page drawn", () => {
  expect(within(around(lastPage(500), 100), 101)).toEqual({ start: 81 });
});

test("only a great many turns are trimmed", () => {
  expect(trimmed({ start: 440 }, 500)).toEqual({ start: 440 });
  expect(trimmed({ start: 0 }, 500)).toEqual({ start: 480 });
});
