// A view's HTML. Every call of a tool has the same, and each request for it reaches the tool's server.

import type { Session } from "../agent/session";
import { request } from "../api/client";
import type { ViewActivity } from "../api/wire";

export interface Bundle {
  html: string;
  /** The CSP that the server built from the domains that the view declared. */
  policy: string;
}

const bundles = new Map<string, Promise<Bundle>>();
let heldFor: string | undefined;

/** Kept until the next question, so that a new call shows a view that has been changed since. */
export function getBundle({ id, state }: Session, { toolset, view }: ViewActivity): Promise<Bundle> {
  const question = `${id}/${state.value.messages.findLast(({ role }) => role === "user")?.id}`;
  if (question !== heldFor) forgetBundles();
  heldFor = question;

  const path = `/views/${encodeURIComponent(toolset)}/${encodeURIComponent(view)}`;
  const bundle = bundles.get(path) ?? fetchBundle(path);
  bundles.set(path, bundle);
  bundle.catch(() => bundles.delete(path));
  return bundle;
}

export const forgetBundles = () => bundles.clear();

async function fetchBundle(path: string): Promise<Bundle> {
  const response = await request(path);
  const policy = response.headers.get("x-waybill-view-csp");
  if (!policy) throw new Error("The server sent no security policy with it.");
  return { html: await response.text(), policy };
}
