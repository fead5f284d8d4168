import type { Message } from "@ag-ui/client";
import { expect, test } from "vitest";
import { WaybillAgent } from "./waybill-agent";

const turn = (number: number): Message[] => [
  { id: `q${number}`, role: "user", content: "Question" },
  { id: `a${number}`, role: "assistant", content: "Answer" },
];

test("the client is given only the last two turns, and the transcript follows what it does to them", () => {
  const agent = new WaybillAgent("thread");
  const all = [1, 2, 3, 4].flatMap(turn);
  agent.transcript = all;
  expect(agent.messages).toEqual([3, 4].flatMap(turn));
  expect(agent.transcript).toBe(agent.transcript);

  agent.messages = [3, 4, 5].flatMap(turn);
  expect(agent.transcript).toEqual([1, 2, 3, 4, 5].flatMap(turn));
  expect(agent.transcript[0]).toBe(all[0]);
});
